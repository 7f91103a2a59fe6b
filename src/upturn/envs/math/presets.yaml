cpu:
  episode.max_turns: 3
  rl.temperature: 1.0
  rl.learning_rate: 0.0015
  rl.tasks_per_step: 12
  rl.group_size: 16
  evaluation.tasks: 400
smoke:
  env.problems: 300
gpu:
  env.synthesis: gym
  env.levels: [1, 2, 3]
  env.teacher_explains: true
  env.sandbox: {use: bubblewrap, python: upturn}
  episode.max_reply_tokens: 1024
  episode.max_tokens: 8192
