extends: grpo
summary: A trained planner searches, and a frozen model answers from what it found. Searching costs.
systems: [AI-SearchPlanner]
family: Several roles
basis: abstract
departs: The plan's quality is the share of the evidence that it found. Name a larger answerer in `rl.roles`.
env: search
agent:
  use: workflow
  nodes:
    - {role: planner, acts: 100}
    - {role: agent, acts: 1, finishes: true, next: agent}
roles: {agent: {use: frozen}}
rewards:
  evidence: {use: signal, name: evidence, weight: 0.5}
  turn_cost: {use: signal, name: cost, weight: -0.02}
