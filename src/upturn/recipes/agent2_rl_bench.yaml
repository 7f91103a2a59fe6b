extends: grpo
summary: The agent itself trains a tiny policy by online RL, with a budget of calls to a scorer.
systems: [Agent2 RL-Bench]
family: Benchmarks and studies
basis: abstract
departs: >-
  A table of weights, in place of a language model, and no written summary. The signals `evaluations`, `improvements`
  and `errors` sum up a run.
env: code
env_options: {mode: optimisation, kinds: [policy]}
rewards:
  quality: {use: signal, name: quality, weight: 1.0}
