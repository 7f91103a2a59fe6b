extends: grpo
summary: Start with skills in the prompt, keep only those that help, and withdraw them all in the end.
systems: [SKILL0]
family: Context and memory
basis: code
departs: Reviews play training tasks, and come when the budget changes. Nothing is rendered as an image.
library: {use: skills, budgets: [6, 3, 0], every: 14}
