# With a source such as GSM8K, the cold start runs each solution's calculations as code, and keeps those that end right.
extends: grpo
summary: A cold start on solutions whose calculations are executed code, then a reward for the final answer alone.
systems: [ReTool]
family: Cold starts and phases
basis: others
departs: >-
  Solutions are rewritten by rule and not by a model, and synthesised problems come with their code. Code and its output
  are turns, not spans of one reply. The update is GRPO.
env: math
rewards: {format: null, turn_cost: null}
