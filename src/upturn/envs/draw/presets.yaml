cpu:
  model.name: HuggingFaceTB/SmolVLM-256M-Instruct
  episode.max_turns: 3
  episode.max_reply_tokens: 64
  episode.max_images: 1
  rl.recipe: draw_and_refine
  rl.temperature: 1.0
  rl.steps_per_round: 6
  rl.tasks_per_step: 6
  evaluation.tasks: 60
smoke:
  # Most of the time goes into encoding images, and nearly every drawing is a new one.
  model.name: HuggingFaceTB/SmolVLM-256M-Instruct
  env.problems: 300
  episode.max_reply_tokens: 64
  episode.max_images: 1
  rl.recipe: draw_and_refine
  rl.temperature: 1.0
  rl.steps_per_round: 2
  rl.tasks_per_step: 3
  evaluation.tasks: 6
  promotion.tasks: 6
gpu:
  model.name: Qwen/Qwen3-VL-4B-Instruct
  env.parts: 5
  env.grid: 100
  env.size: 448
  env.threshold: 0.9
  episode.max_reply_tokens: 1024
  episode.max_tokens: 8192
  episode.max_images: 2
  rl.recipe: draw_and_refine
