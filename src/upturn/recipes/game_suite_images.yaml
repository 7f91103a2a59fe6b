extends: grpo_shaped
summary: The suite's games on a board, shown as images, to set beside their scores as text.
systems: [KORGym]
family: Benchmarks and studies
basis: abstract
departs: Two games. The same seeds deal the same boards in every view.
env: game
env_options: {game: [frozen_lake, sokoban], view: image}
