extends: grpo
summary: A cold start on synthetic tool use and coding, then RL on both.
systems: [Klear-Qwen3-AgentForge]
family: Whole pipelines
basis: abstract
departs: The model needs a chat template.
env: mixture
env_options:
  mix:
    fixes: {name: code, mode: repository, count: 60}
    orders: {name: service}
