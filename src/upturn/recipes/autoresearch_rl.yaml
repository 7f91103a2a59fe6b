extends: turn_ppo
summary: Edit a training script, keep what lowers the validation loss, and reward each experiment by its gain.
systems: [AutoResearch-RL]
family: Environments
basis: abstract
departs: A script that fits a curve, in place of one that trains a language model, and fixed steps for a fixed time.
env: code
env_options: {mode: optimisation, kinds: [regression], evaluations: 4, patience: 2}
rewards:
  gain: {use: turn_signal, name: gain}
