cpu:
  episode.max_turns: 5
  episode.max_reply_tokens: 24
  rl.temperature: 1.0
  rl.learning_rate: 0.0015
  rl.group_size: 12
smoke:
  env.count: 200
  episode.max_turns: 5
gpu:
  episode.max_turns: 40
  episode.max_tokens: 16384
