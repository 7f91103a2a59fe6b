extends: grpo
summary: Describe the wanted behaviour in a prompt, and let a model's yes or no be the only reward.
systems: [LLM as proxy reward]
family: Rewards
basis: abstract
departs: GRPO trains the policy. Put your own words in `criteria`, and shown cases in `examples`.
env: game
models: {judge: {use: local}}
rewards:
  verdict: null
  turn_cost: null
  judge: {use: judge, model: judge, top: 1, show_reference: false, criteria: Did it reach its goal with no wasted turn?}
