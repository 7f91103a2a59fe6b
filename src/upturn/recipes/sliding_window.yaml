extends: grpo
summary: Keep only the opening and the last two turns in view.
family: Context and memory
agent: {use: window, turns: 2}
