# A benchmark: name the agent in evaluation.baselines. The signals evaluations, improvements and errors sum up its runs.
extends: grpo
summary: The agent itself trains a tiny policy by online RL, with a budget of calls to a scorer.
systems: [Agent2 RL-Bench]
env: code
env_options: {mode: optimisation, kinds: [policy]}
rewards:
  quality: {use: signal, name: quality, weight: 1.0}
