# For written feedback, add the wrapper `feedback` with a model. metrics.json has success by the number of turns.
extends: grpo
summary: Reason with a Python tool and answer again after a wrong answer, within five turns.
systems: [MINT]
family: Benchmarks and studies
basis: abstract
departs: For written feedback, add the wrapper `feedback` with a model.
env: math
wrappers: [{use: retry, attempts: 5}, {use: budget, turns: 5}]
