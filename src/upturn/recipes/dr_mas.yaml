extends: grpo
summary: Normalise the rewards over each agent's own turns, and give each agent its own weights and learning rate.
systems: [Dr. MAS]
family: Several roles
basis: code
departs: The agents are adapters on one model. A pool of one turn has no advantage.
env: math
agent: {use: checked}
roles: {checker: {use: own}}
credit: {use: each_role, estimator: {use: discounted, discount: 1.0}}
