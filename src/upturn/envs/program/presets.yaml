cpu:
  rl.recipe: grpo_shaped  # The one that it was measured with.
  episode.max_turns: 6
  episode.max_reply_tokens: 48
  episode.concurrency: 64
smoke:
  env.problems: 300
  episode.max_turns: 4
gpu:
  episode.max_turns: 20
  episode.max_tokens: 8192
  episode.concurrency: 128
