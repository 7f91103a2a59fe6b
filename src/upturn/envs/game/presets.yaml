# An episode ends at its game's own limit of moves, so max_turns only has to suit the longest game.
cpu:
  rl.recipe: grpo_shaped  # The one that it was measured with.
  episode.max_turns: 12
  episode.max_reply_tokens: 16
  sft.demonstrations: 96
smoke:
  env.count: 40
  episode.max_turns: 10
  episode.max_reply_tokens: 24
gpu:
  env.view: grid
  episode.max_turns: 30
  episode.max_tokens: 8192
