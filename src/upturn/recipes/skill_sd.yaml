extends: grpo
summary: A lagged copy sees lessons from finished episodes. A reverse KL towards it is added to GRPO.
systems: [Skill-SD]
family: Distillation
basis: others
departs: Lessons quote the episode until you set `rl.library.writer`.
library: {use: lessons, reader: teacher}
annotate:
  teacher: {use: teacher, weights: {use: trailing, rate: 1.0, every: 2}, hints: [library]}
loss:
  teacher: {use: teacher_kl, weight: 0.001, reduce: token}
