# The frozen reader is a program that follows the question's relations, where the paper's is a model.
extends: grpo
summary: Find the gap, error or duplicate in a knowledge base and edit it. The reward is the gain in a reader's answer.
systems: [DeepRefine]
env: search
env_options: {job: refine, tools: [search]}
rewards:
  verdict: {use: signal, name: gain, weight: 1.0}
  turn_cost: null
