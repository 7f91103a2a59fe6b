extends: grpo
summary: A judge says how near the goal is after each turn. Blend the return of that progress with the turn's own.
systems: [MAPO]
family: Turn credit
basis: others
departs: The verdict is a reward too. The judge sees the whole dialogue at once.
env: service
models: {judge: {use: local}}
rewards:
  turn_cost: null
  progress:
    use: progress
    of: {use: turn_judge, model: judge, criteria: "After the turn, how near is the user to having what they want?"}
credit: {use: blended, return_share: 0.5}
