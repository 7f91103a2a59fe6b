extends: grpo
summary: Start with few turns, and allow more at fixed steps.
systems: [ScalingInter-RL]
family: Selection and curricula
basis: code
departs: The limits are shares of `episode.max_turns`, and rise every 10 steps, not 100. It starts from the cold start.
env: game
horizon: {use: schedule, shares: [0.33, 0.66, 1.0], every: 10}
