extends: grpo
summary: Reward the outcome alone, stay near the start, and train with fewer turns than the test allows.
systems: [CANOPY]
family: Selection and curricula
basis: abstract
departs: >-
  A group that only fails grows, up to 4 times `rl.group_size`. Set `sft.demonstrations` to 0 for its start
  without SFT.
horizon: {use: schedule, shares: [0.66]}
explorer: {use: until_mixed, times: 4}
rewards: {format: null, turn_cost: null}
loss: {kl: {weight: 0.02}}
