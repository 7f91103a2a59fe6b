# Name more players in evaluation.baselines. All play the same seeds, and metrics.json has the results of each game.
extends: grpo_shaped
summary: Compare players on seeded games of several kinds, with a score for each game.
systems: [KORGym, MOSAIC]
family: Benchmarks and studies
basis: abstract
departs: >-
  Five text games. The players are models and scripts in `evaluation.baselines`, not people, and there is no lockstep
  viewer. `game_suite_images` has the games with images.
env: game
env_options: {game: [frozen_lake, sokoban, twenty_questions, Mastermind-v0, Nim-v0]}
