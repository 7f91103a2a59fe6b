extends: grpo
summary: >-
  A controller acts under a standing plan. The planner returns only after a failure or a repeated result. No weights
  change.
systems: [SPIKE]
family: Context and memory
basis: abstract
departs: >-
  The planner's graph joins only results that are equal. Name a larger planner in `rl.roles`. It runs on `gui` too,
  where screens are alike only if they are equal.
env: game
agent:
  use: workflow
  nodes:
    - {role: planner, instruction: Give a short plan.}
    - {role: agent, acts: 100, finishes: true, on_trouble: planner}
library: {use: known_ways}
update: {use: none}
