extends: grpo
summary: Train a checker of answers that can run code, on the answers of a frozen solver.
systems: [CoSineVerifier]
family: Several roles
basis: abstract
departs: >-
  It checks without the reference. `checker_reward` makes it the reward of another run.
env: math
agent: {use: checked, tests: 2}
roles: {agent: {use: frozen}}
rewards:
  verdict: {use: turn_signal, name: true_check}
  turn_cost: null
