extends: grpo_shaped
summary: Dialogue and text games behind one interface. The partner is a script, or with env.opponent_model a model.
family: Environments
env: game
env_options: {game: [twenty_questions, frozen_lake, GuessTheNumber-v0]}
