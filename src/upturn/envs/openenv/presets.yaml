cpu:
  episode.max_reply_tokens: 32
smoke:
  env.count: 200
  episode.max_turns: 4
  episode.max_reply_tokens: 32
gpu:
  episode.max_turns: 12
  episode.max_tokens: 8192
