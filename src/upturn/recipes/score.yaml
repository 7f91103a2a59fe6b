extends: grpo
summary: Answer twice with no feedback between. The second answer also earns ten times its gain over the first.
systems: [SCoRe]
family: Rewards
basis: others
departs: This is its second stage. Run `score_stage1` first, and name the result as `model.start`. Baselines are the siblings'.
pending: Both stages in one run.
wrappers: [{use: second_attempt}]
min_turns: 5
rewards:
  verdict: {use: improvement, bonus: 10.0}
  turn_cost: null
credit: {use: windows, closed_by: attempt}
loss: {kl: {weight: 0.01}}
