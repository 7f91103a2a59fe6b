# `upturn compare --seeds` repeats it over seeds, and evaluation.sets measures transfer beside the cold start's.
extends: grpo
summary: One turn with an image and no tool, rewarded for the answer.
systems: [Minimal VLM RL framework]
family: Images and screens
basis: abstract
departs: Drawn boards stand in until you set `env.source`. Accuracy and length are tracked, and reflective phrases are not.
env: zoom
env_options: {zoom_by: null, plain_share: 1.0}
rewards: {turn_cost: null}
