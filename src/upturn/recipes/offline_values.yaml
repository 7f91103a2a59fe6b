extends: archer
summary: Learn values from a fixed set of imperfect dialogues, and improve the policy on them without playing.
systems: [Imagined-conversation offline RL, LMRL-Gym]
family: Offline data and preferences
basis: abstract
departs: >-
  The learner is ArCHer's. For imagined dialogues, name models as `rl.explorer.player` and as the environment's partner.
env: game
env_options: {game: twenty_questions}
explorer: {use: stored}
