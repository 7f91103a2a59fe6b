extends: grpo
summary: Train on mathematics alone, with an explicit last action and a reward for efficient use of the tool.
systems: [TGRL]
family: Whole pipelines
basis: abstract
departs: >-
  [Sets](evaluation.md#several-test-sets) measure the transfer.
env: math
rewards:
  turn_cost: null
  errors: {use: signal, name: tool_errors, weight: -0.1}
  calls: {use: gate, when: verdict, then: tool_turns, weight: -0.05}
