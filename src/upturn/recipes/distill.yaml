extends: grpo
summary: >-
  On-policy distillation: at every token that the policy samples, move towards a larger model's distribution.
family: Distillation
departs: Set `models.teacher`. `-S rl.loss.policy.weight=1` adds GRPO.
models: {teacher: {use: local}}
annotate:
  teacher: {use: teacher, weights: {use: named, model: teacher}, top_of: teacher}
loss:
  policy: {weight: 0.0}
  teacher: {use: divergence, alpha: 0.5, reduce: token}
