extends: grpo
summary: Raise the upper clip, average over tokens, charge for overlong episodes, and replace groups that all agree.
systems: [DAPO]
family: Losses
basis: code
departs: A step that is still short after 10 refills trains on what it has. Set `overlong` to suit your limits.
rewards:
  overlong: {use: length_cost, free: 1024, span: 256}
select: [{use: mixed_outcomes, refill_attempts: 10}]
loss: {policy: {high: 0.28, dual: 10.0, reduce: token}}
update: {mini_batches: 2}
