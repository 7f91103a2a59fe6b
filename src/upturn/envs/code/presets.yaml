cpu:
  rl.recipe: grpo_shaped  # The one that it was measured with.
  episode.max_reply_tokens: 48
smoke:
  env.count: 100
  episode.max_turns: 4
  episode.max_reply_tokens: 64
gpu:
  episode.max_turns: 12
  episode.max_reply_tokens: 1024
  episode.max_tokens: 8192
