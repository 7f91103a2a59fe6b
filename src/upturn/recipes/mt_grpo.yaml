extends: grpo
summary: Normalise the rewards of tool turns and of the outcome apart, and give earlier turns both.
systems: [MT-GRPO]
family: Turn credit
basis: code
departs: The authors' code has two turns. With more, each turn's rewards are normalised among that turn's.
env: search
rewards:
  turn_cost: null
  tool: {use: tool_turns, weight: 0.2}
  found: {use: turn_signal, name: progress, weight: 0.5}
credit: {use: turn_and_outcome}
