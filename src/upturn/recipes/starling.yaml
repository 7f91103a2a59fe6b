extends: grpo_shaped
summary: Turn seed ideas into text adventures that practise named skills, and test on the games of unseen ideas.
systems: [STARLING]
family: Synthesis
basis: abstract
departs: TextWorld's logic and verbs, in place of Inform 7. A template describes the games until you set `env.author`.
env: game
env_options: {game: fiction}
