extends: grpo
summary: Train only on the quarter of the groups whose rewards spread widest, with a higher upper clip.
systems: [StarPO-S]
family: Selection and curricula
basis: code
departs: At least one group stays.
select: [{use: reward_spread, keep: 0.25}]
loss: {policy: {high: 0.28}}
update: {mini_batches: 2}
