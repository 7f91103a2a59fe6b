extends: grpo
summary: GRPO for a small model and a short run, with partial credit for near misses and more of the tasks that fail.
curriculum: {use: weak_tags, floor: 0.3}
rewards:
  overlap: {use: signal, name: overlap, default: 0.0, weight: 1.0}
