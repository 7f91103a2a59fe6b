extends: grpo
summary: A strategist advises a frozen actor at every turn, and a judge scores its turns.
systems: [EPO (explicit policy optimization)]
family: Several roles
basis: abstract
departs: The other party is the environment's user. There is a cold start until you set `sft.demonstrations` to 0.
env: service
models: {judge: {use: local}}
agent:
  use: workflow
  nodes:
    - {role: strategist, instruction: Advise the assistant on its next step.}
    - {role: agent, acts: 1, finishes: true}
roles: {agent: {use: frozen}}
rewards:
  process: {use: turn_judge, model: judge, average: true}
  turn_cost: null
credit: {use: discounted, discount: 0.99}
