extends: grpo
summary: A judge answers weighted yes-or-no items for each stage of a dialogue, and their total is the reward.
systems: [CM2]
family: Rewards
basis: code
departs: >-
  The judge answers once, after the episode, so an unmet required item ends the credit and not the dialogue. Tasks bring their own
  items under `checklist`, and these general ones stand in. `env.simulator` has a model imitate a desk's tests.
  Items have no prerequisites, which its shipped score ignores too.
env: service
models: {judge: {use: local}}
rewards:
  verdict: null
  turn_cost: null
  checklist:
    use: checklist
    model: judge
    key: checklist
    stages:
      - [{text: It found out what it needed before it changed anything., required: true}]
      - [{text: It did what the user asked., weight: 3}, It changed nothing else.]
credit: {use: centred}
