extends: grpo
summary: An adapter plays the customer. The cold start teaches it, and it earns for telling just what it is asked.
family: Several roles
env: service
agent: {use: both_seats}
roles: {partner: {use: own}}
rewards:
  verdict: {use: of_role, role: agent, reward: verdict}
  faithful: {use: turn_signal, name: faithful, average: true}
  turn_cost: null
credit: {use: each_role, estimator: group}
