cpu:
  episode.max_turns: 5
  episode.max_reply_tokens: 24
smoke:
  env.count: 200
  episode.max_turns: 5
gpu:
  episode.max_turns: 40
  episode.max_tokens: 16384
