extends: grpo
summary: Cap the ratio as a weight, so that no token loses its gradient.
systems: [CISPO]
family: Losses
basis: others
departs: The cap is TRL's 5. verl's example has 1.2.
loss: {policy: {use: capped, cap: 5.0, reduce: token}}
update: {mini_batches: 2}
