# Each episode under way holds a renderer process, so episode.concurrency bounds the memory.
cpu:
  episode.max_turns: 4
  episode.max_reply_tokens: 16
  episode.concurrency: 48
  rl.temperature: 1.0
  rl.learning_rate: 0.0015
  rl.tasks_per_step: 6
  rl.group_size: 8
  rl.steps_per_round: 8
  rl.decay_steps: 24
smoke:
  env.count: 200
  episode.max_turns: 4
  episode.max_reply_tokens: 24
  episode.concurrency: 24
gpu:
  env.orders: 10
  env.lookups: 1.0
  episode.max_turns: 12
  episode.max_tokens: 16384
  episode.concurrency: 128
