# Encoding an image takes most of a CPU's time, so there are few boards, with nine questions each.
cpu:
  rl.recipe: grpo_shaped  # The one that it was measured with.
  env.validation_share: 0.05
  env.test_share: 0.4
  env.grid: 100
  episode.max_turns: 3
  episode.max_reply_tokens: 24
  # A batch is one board. With mixed boards the cold start stays at chance in choosing the tile.
  sft.demonstrations: 288
  sft.batch: 9
  sft.cluster: 9
  sft.learning_rate: 0.003
  # With fewer tasks or a larger rate, the choice of tile loses its entropy before it improves.
  rl.tasks_per_step: 24
  rl.group_size: 8
  rl.temperature: 1.3
  rl.learning_rate: 0.00025
  evaluation.tasks: 400
smoke:
  env.count: 12
  env.grid: 100
  episode.max_reply_tokens: 24
  sft.cluster: 3
  evaluation.tasks: 6
gpu:
  env.count: 4000
  env.zoom_by: box
  episode.max_tokens: 8192
