# Encoding an image takes most of a CPU's time, so there are few boards, with nine questions each.
cpu:
  env.validation_share: 0.05
  env.test_share: 0.4
  env.grid: 100
  episode.max_turns: 3
  episode.max_reply_tokens: 24
smoke:
  env.count: 12
  env.grid: 100
  episode.max_reply_tokens: 24
  evaluation.tasks: 6
gpu:
  env.count: 4000
  env.zoom_by: box
  episode.max_tokens: 8192
