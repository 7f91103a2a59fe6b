extends: grpo
summary: Train a checker of answers that can run code, on the answers of a frozen solver.
systems: [CoSineVerifier]
family: Several roles
basis: abstract
departs: >-
  It checks without the reference. A checker with no tools is the annotator `verifier`, which any run can use as a
  reward.
pending: Serving a checker with its tools as a reward.
env: math
agent: {use: checked, tests: 2}
roles: {agent: {use: frozen}}
rewards:
  verdict: {use: turn_signal, name: true_check}
  turn_cost: null
