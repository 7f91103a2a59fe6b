extends: grpo
summary: Two models act at once for one reward. Every joint action is expanded, and compared with its siblings.
systems: [MAGRPO]
family: Several roles
basis: code
departs: The tree branches after the first two rounds. Later turns have no siblings, and so no advantage.
env: search
agent:
  use: workflow
  simultaneous: true
  nodes:
    - {role: scout, acts: 1}
    - {role: agent, acts: 1, finishes: true}
roles: {scout: {use: own}}
explorer: {use: expanding, after: round, depth: 2}
credit: {use: backed_up, closed_by: round, rule: mean, discount: 0.9, normalise: mean}
loss: {policy: {use: likelihood, reduce: turn_sum, length: 32}}
