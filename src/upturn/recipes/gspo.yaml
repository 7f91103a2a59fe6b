extends: grpo
summary: Clip one ratio for the whole episode, the geometric mean of its tokens'.
systems: [GSPO]
family: Losses
basis: others
departs: Its bounds are for a learning rate near 1e-6. At a small model's, most episodes of a second mini-batch pass one.
loss: {policy: {ratio: episode, low: 0.0003, high: 0.0004}}
update: {mini_batches: 2}
