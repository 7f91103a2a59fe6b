extends: grpo
summary: Design greedy heuristics under a budget of evaluations, and be tested on a kind of problem never trained on.
systems: [AHD Agent]
family: Environments
basis: abstract
departs: Five small kinds of problem, all greedy. It is tested on `cover`.
env: code
env_options: {mode: optimisation, held_out: [cover]}
rewards:
  quality: {use: signal, name: quality, weight: 1.0}
