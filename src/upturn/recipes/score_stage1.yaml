extends: rloo
summary: Reward the second answer, while a strong KL term holds the first attempt where it was.
systems: [SCoRe]
family: Rewards
basis: others
departs: This is its first stage.
wrappers: [{use: second_attempt}]
min_turns: 5
rewards: {turn_cost: null}
loss: {policy: {reduce: episode}, kl: {weight: 0.25, until: attempt}}
