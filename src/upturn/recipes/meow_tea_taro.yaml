extends: turn_ppo
summary: >-
  Sweep the world's size, the reward's density, the estimator and the cold start's share, and test on larger worlds.
systems: [Meow-Tea-Taro]
family: Whole pipelines
basis: abstract
departs: >-
  This is its dense setting with PPO. Each axis is a param, and [sets](evaluation.md#several-test-sets) hold the larger
  worlds.
env: game
rewards:
  progress: {use: turn_signal, name: progress}
