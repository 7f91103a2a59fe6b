extends: grpo
summary: Say what each result shows. Branch where one changes the belief in the answer, with a hint if it did not help.
systems: [SIGHT]
family: Trees and other explorers
basis: abstract
departs: All thresholds are readings. Evidence earns by the passages that were found, and not by what was said of them.
env: search
agent:
  use: workflow
  nodes: [{role: agent, acts: 1, finishes: true, reports: true}]
explorer: {use: informative_tree}
rewards:
  turn_cost: null
  evidence: {use: signal, name: evidence, weight: 0.3}
