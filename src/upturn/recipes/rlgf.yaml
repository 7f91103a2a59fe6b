extends: grpo
summary: A guide plays the start of an episode, or its end, and the policy learns from the rest.
systems: [RLGF]
family: Distillation
basis: abstract
departs: >-
  The guide hands over between turns, and is the teacher until you set `rl.explorer.guide`. Siblings replace the critic.
explorer: {use: handing_over}
