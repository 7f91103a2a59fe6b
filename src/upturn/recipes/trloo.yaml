extends: grpo
summary: Take the siblings' mean return at the same turn as a turn's baseline.
systems: [TRLOO (Dr.Kernel)]
family: Turn credit
basis: code
departs: >-
  Heuristics in place of GPU kernels, so there is no reward or filter by profiling. Turns are short here, so sampler and
  trainer may differ by 5% on average, and not 0.1%.
env: code
env_options: {mode: optimisation}
rewards:
  turn_cost: null
  correct: {use: turn_signal, name: ran, weight: 0.5}
  quality: {use: turn_signal, name: quality, at_most: 3.0, weight: 0.5}
annotate: {gaps: {use: sampler_gaps}}
credit: {use: turn_leave_one_out}
select: [{use: small_gap}]
loss: {policy: {high: 0.28, reduce: episode_sum, length: 256}}
update: {mini_batches: 2}
