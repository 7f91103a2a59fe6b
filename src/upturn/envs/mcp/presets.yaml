cpu:
  rl.recipe: grpo_shaped  # The one that it was measured with.
  episode.max_reply_tokens: 24
smoke:
  env.count: 200
  episode.max_turns: 4
  episode.max_reply_tokens: 24
gpu:
  episode.max_turns: 12
  episode.max_tokens: 8192
