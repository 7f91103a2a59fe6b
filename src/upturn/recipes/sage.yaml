extends: grpo
summary: >-
  Do two like tasks in a row. The second starts with the first one's functions, and both earn more if it uses them.
systems: [SAGE (skill library)]
family: Context and memory
basis: abstract
departs: Chains of two and the bonus are readings. Evaluation plays single tasks.
wrappers: [{use: notebook, teaches_functions: true}]
min_turns: 4
min_reply_tokens: 128
explorer: {use: chained}
rewards:
  skill: {use: signal, name: skill, default: 0.0, weight: 0.5}
