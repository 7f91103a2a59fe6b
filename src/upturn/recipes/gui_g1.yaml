extends: grpo
summary: >-
  Give a box with no reasoning. Reward its hit, overlap and size, do not divide by the reply's length, and weigh small
  targets more.
systems: [GUI-G1]
family: Images and screens
basis: abstract
departs: >-
  The simulator's controls stand in for real screens. The rewards' weights are a reading, and so is difficulty as the
  inverse of the target's area.
env: gui
env_options: {kinds: [box]}
rewards:
  verdict: {use: point_in_box}
  overlap: {use: box_overlap, weight: 0.25}
  size: {use: box_size, weight: 0.125}
  turn_cost: null
adjust: [{use: by_task_signal, signal: smallness}]
loss: {policy: {reduce: episode_sum, length: 64}}
