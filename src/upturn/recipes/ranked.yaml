extends: grpo
summary: A judge sees a group's episodes side by side, and its grades stand in for the verdict.
family: Rewards
models: {judge: {use: local}}
rewards:
  verdict: null
  turn_cost: null
  rank: {use: ranking, model: judge, show_reference: false}
