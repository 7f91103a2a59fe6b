extends: grpo
summary: Find the gap, error or duplicate in a knowledge base and edit it. The reward is the gain in a reader's answer.
systems: [DeepRefine]
family: Environments
basis: abstract
departs: The flaws are planted, the reader is a program, and the gain is measured against a gold answer.
env: search
env_options: {job: refine, tools: [search]}
rewards:
  verdict: {use: signal, name: gain, weight: 1.0}
  turn_cost: null
