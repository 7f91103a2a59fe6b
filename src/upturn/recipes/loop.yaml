extends: rloo
summary: Use leave-one-out advantages for two epochs under a tight clip, without the episodes whose advantage is near 0.
systems: [LOOP]
family: Episode credit
basis: code
departs: Any environment, in place of AppWorld. Its gradient norm of 0.1 is `rl.max_grad_norm`.
select: [{use: min_advantage, size: 0.01}]
loss: {policy: {low: 0.0909090909, high: 0.1, reduce: episode}}  # The lower bound is 1 / 1.1.
update: {epochs: 2}
