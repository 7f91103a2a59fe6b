extends: grpo
summary: A tiny network learns the game by trial, and its episodes are the cold start.
systems: [SCOUT]
family: Cold starts and phases
basis: abstract
departs: The network reads the words of the last result. Set `rl.demonstrations.moves` for another game.
env: game
demonstrations: {use: scout}
