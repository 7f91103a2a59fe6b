extends: ppo
summary: Treat a whole reply as one action, with one value, one advantage and one ratio.
systems: [turn-PPO]
family: Critics
basis: others
departs: Where the value is read, and the ratio as a product, are readings.
credit: {use: turn_gae, discount: 0.99, trace: 0.9}
loss: {policy: {ratio: turn_product, reduce: turn_sum, length: 32}}
