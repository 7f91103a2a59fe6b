extends: grpo
summary: Samplers never wait for the trainer, and the update tolerates episodes of older policies.
systems: [GLM-5]
family: Scale
basis: abstract
departs: The bound, the capped importance weights and the mean over tokens are readings.
env: code
env_options: {mode: repository}
staleness: 4
loss: {policy: {reduce: token}}
