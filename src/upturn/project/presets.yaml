# What each preset changes from the defaults in settings.py. Each environment lays its own presets.yaml over these.
cpu:
  rl.recipe: softmax_shaped
  rl.temperature: 1.1
  rl.decay_steps: 42
smoke:
  rl.recipe: grpo_shaped
  episode.max_turns: 3
  episode.max_reply_tokens: 48
  sft.demonstrations: 24
  sft.batch: 3
  rl.steps_per_round: 3
  rl.tasks_per_step: 4
  rl.group_size: 4
  evaluation.tasks: 12
  promotion.tasks: 12
  rounds: 1
gpu: &gpu
  # Tuned for tool calls, Apache-2.0, no reasoning phase to pay for, and full attention in every layer. The newer small
  # Qwen models have linear-attention layers, which cannot take a prefix tree.
  model.name: Qwen/Qwen3-4B-Instruct-2507
  model.actions: native
  model.pass_tokens: 4096
  trainer.checkpoint_activations: true
  sampler.name: vllm
  sampler.sleep: true
  episode.max_turns: 8
  episode.max_reply_tokens: 512
  episode.max_tokens: 4096
  episode.concurrency: 256
  sft.demonstrations: 256
  sft.batch: 16
  sft.optimizer: adamw
  sft.learning_rate: 2.0e-4
  rl.steps_per_round: 25
  rl.tasks_per_step: 32
  rl.group_size: 8
  rl.optimizer: adamw
  rl.learning_rate: 2.0e-5
  validation.every: 5
  evaluation.tasks: null
  promotion.automatic: true
  rounds: 4
gpu8:
  # One node. Four GPUs train while four sample.
  <<: *gpu
  trainer.ranks: 4
  sampler.replicas: 4
  sampler.own_gpus: true
  sampler.gpu_share: 0.9
  sampler.sleep: false
  episode.concurrency: 1024
  sft.batch: 32
  rl.tasks_per_step: 64
  rl.staleness: 2
