extends: grpo
summary: Clip one ratio for each turn, the geometric mean of its tokens'.
systems: [AT2PO]
family: Losses
basis: code
pending: Its trees, and their credit.
loss: {policy: {ratio: turn, low: 0.003, high: 0.004}}
update: {mini_batches: 2}
