extends: dapo
summary: Fine-tune on the model's own successful fixes, then run DAPO on long episodes in a repository.
systems: [Long-context SWE RL]
family: Whole pipelines
basis: abstract
departs: The first phase takes 10 steps. For no teacher at all, set `sft.demonstrations` to 0.
env: code
env_options: {mode: repository}
phases:
  - {steps: 10, credit: {use: successes}, select: [], loss: {policy: {use: likelihood, reduce: token}}}
  - reset: [optimizer, reference]
