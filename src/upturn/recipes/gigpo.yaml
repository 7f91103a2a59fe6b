extends: grpo
summary: To the episode's advantage, add the turn's return against those of all turns that saw the same observation.
systems: [GiGPO]
family: Turn credit
basis: code
departs: The penalty for a failed turn is scaled to a reward of 1. Fuzzy matching sorts the observations first.
credit: {use: same_state, discount: 0.95, step_weight: 1.0}
loss: {policy: {reduce: token}, kl: {weight: 0.01, estimator: k3, reduce: token}}
