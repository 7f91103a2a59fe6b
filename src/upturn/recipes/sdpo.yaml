extends: grpo
summary: A moving average of the policy sees a successful sibling, or else the errors, and the policy moves towards it.
systems: [SDPO]
family: Distillation
basis: code
departs: The top 20 tokens are compared, as in its script for rich feedback. `-S rl.loss.policy.weight=1` adds GRPO.
annotate:
  teacher: {use: teacher, weights: {use: trailing, rate: 0.05}, hints: [sibling, errors]}
loss:
  policy: {weight: 0.0}
  teacher: {use: divergence, alpha: 0.5, reduce: token}
