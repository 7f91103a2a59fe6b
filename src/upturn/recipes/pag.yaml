extends: grpo
summary: Answer, check the answer, and answer again only after finding it wrong. Each role is normalised apart.
systems: [PAG]
family: Several roles
basis: abstract
departs: The rewards are readings. The checker has a context of its own, and siblings replace the critic.
env: math
agent: {use: checked}
rewards:
  verdict: {use: improvement, bonus: 1.0}
  true_check: {use: turn_signal, name: true_check}
  format: null
  turn_cost: null
credit: {use: each_role, estimator: {use: windows, closed_by: settled}}
