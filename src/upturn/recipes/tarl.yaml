extends: grpo
summary: A judge grades each turn beside the outcome, and math problems are mixed in to keep the policy exploring.
systems: [TARL]
family: Rewards
basis: abstract
departs: Text only. The weights are readings.
env: mixture
env_options:
  mix:
    orders: {name: service, weight: 3}
    math: {name: math}
models: {judge: {use: local}}
rewards:
  turn_cost: null
  turns: {use: turn_judge, model: judge, top: 2, average: true, weight: 0.5}
