# A route ends when its spare moves are gone, so max_turns only has to suit the longest. On a CPU each new screenshot
# costs about a second, so those presets keep the app small.
cpu:
  rl.recipe: grpo_shaped  # The one that it was measured with.
  model.name: HuggingFaceTB/SmolVLM-256M-Instruct
  episode.max_turns: 7
  episode.max_reply_tokens: 24
  sft.demonstrations: 96
smoke:
  model.name: HuggingFaceTB/SmolVLM-256M-Instruct
  env.count: 120
  env.sections: 4
  env.layouts: 2
  env.spare_moves: 1
  episode.max_turns: 6
  episode.max_reply_tokens: 24
  evaluation.tasks: 8
  promotion.tasks: 8
gpu:
  model.name: Qwen/Qwen3-VL-4B-Instruct
  env.count: 4000
  env.sections: 12
  env.depth: 3
  env.looks: 8
  env.grid: 1000
  env.spare_moves: 4
  episode.max_turns: 12
  episode.max_tokens: 8192
