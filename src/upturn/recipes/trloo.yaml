extends: grpo
summary: Take the siblings' mean return at the same turn as a turn's baseline.
systems: [TRLOO (Dr.Kernel)]
family: Turn credit
basis: code
departs: Heuristics in place of GPU kernels, so there is no reward or filter by profiling.
pending: Rejecting samples on which the sampler and the trainer disagree.
env: code
env_options: {mode: optimisation}
rewards:
  turn_cost: null
  correct: {use: turn_signal, name: ran, weight: 0.5}
  quality: {use: turn_signal, name: quality, at_most: 3.0, weight: 0.5}
credit: {use: turn_leave_one_out}
loss: {policy: {high: 0.28, reduce: episode_sum, length: 256}}
update: {mini_batches: 2}
