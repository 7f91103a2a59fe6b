extends: grpo
summary: GRPO for a small model and a short run, with partial credit for near misses and more of the tasks that fail.
family: Episode credit
curriculum: {use: weak_tags, floor: 0.3}
rewards:
  partial: {use: signal, name: partial, default: 0.0, weight: 1.0}
