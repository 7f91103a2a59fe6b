extends: grpo
summary: Divide neither by the spread of a group's rewards nor by an episode's length.
systems: [Dr.GRPO]
family: Episode credit
basis: others
departs: The constant length is fixed at 256, and not taken from the batch.
credit: {use: centred}
loss: {policy: {reduce: episode_sum, length: 256}}
