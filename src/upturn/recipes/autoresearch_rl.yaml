# The paper's PPO has a critic and rewards each experiment. Here the gains of an episode are added up, for GRPO.
extends: grpo
summary: Edit a training script, keep what lowers the validation loss, and stop when nothing does.
systems: [AutoResearch-RL]
env: code
env_options: {mode: optimisation, kinds: [regression], evaluations: 4, patience: 2}
rewards:
  quality: {use: signal, name: quality, weight: 1.0}
