extends: grpo
summary: >-
  Answer twice with no feedback between. At first only the second answer earns, and a KL term holds the first attempt.
  Later both earn, and the second also ten times its gain.
systems: [SCoRe]
family: Rewards
basis: others
departs: The first stage takes 14 steps. Baselines are the siblings'.
wrappers: [{use: second_attempt}]
min_turns: 5
rewards:
  verdict: {use: improvement, bonus: 10.0}
  turn_cost: null
credit: {use: windows, closed_by: attempt}
loss: {kl: {weight: 0.01}}
phases:
  - steps: 14
    rewards: {verdict: {use: verdict}}
    credit: {use: leave_one_out}
    loss: {kl: {weight: 0.25, until: attempt}}
  - {}
