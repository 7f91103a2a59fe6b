extends: grpo
summary: Start from the demonstrations with most tool calls, so that RL does not give the tools up.
systems: [ASTER]
family: Cold starts and phases
basis: abstract
departs: The ranking is a reading. The figure `turns` follows the use of tools, and evaluation has `by_turns`.
env: search
demonstrations: {use: densest}
