cpu:
  env.top_k: 1
  episode.max_reply_tokens: 40
smoke:
  env.top_k: 1
  env.pages: 200
  env.walks: 240
  episode.max_turns: 4
gpu:
  env.pages: 2400
  env.walks: 6000
