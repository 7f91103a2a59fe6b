extends: turn_ppo
summary: Merge the checkpoints so far into a teacher, and charge each turn for thoughts that it finds unlikely.
systems: [GTR-Turbo]
family: Distillation
basis: code
departs: >-
  The simulated app stands in for its visual tasks. This is the KL variant, and taking it from the reward is a reading.
  A small model's thoughts are its subgoals.
env: gui
wrappers: [{use: subgoals}]
min_reply_tokens: 32
agent: {use: subgoals}
annotate:
  teacher: {use: teacher, weights: {use: merged, density: 0.8}}
  thoughts: {use: thought_cost}
