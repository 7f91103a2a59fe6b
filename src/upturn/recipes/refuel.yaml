extends: grpo
summary: Take one turn twice and finish both. Fit the difference of the replies' log-ratios to that of the rewards.
systems: [REFUEL]
family: Offline data and preferences
basis: code
departs: An iteration is a step of two epochs. The environment's rewards stand in for a reward model.
env: service
explorer: {use: one_turn}
credit: {use: centred}
loss: {policy: {use: likelihood, track: preference, reduce: episode_sum}}
update: {use: regression, between: trees, epochs: 2}
