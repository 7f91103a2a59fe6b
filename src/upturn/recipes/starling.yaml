# With env.author, a model describes the games. Without one, a template does.
extends: grpo_shaped
summary: Turn seed ideas into text adventures that practise named skills, and test on the games of unseen ideas.
systems: [STARLING]
env: game
env_options: {game: fiction}
