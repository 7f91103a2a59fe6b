# Name a trained checker, such as models.checker={use: local, model: BASE, start: PROJECT/data/rounds/3/update}.
extends: grpo
summary: The reward is the word of a checker that can run code, such as `cosine_verifier` trains, and not the verdict.
systems: [CoSineVerifier]
family: Several roles
basis: abstract
departs: The checker plays at the end of the episode, with the prompt and the tools that it was trained with.
env: math
models: {checker: {use: local, max_reply_tokens: 64}}
agent: {use: graded, tests: 2}
roles: {checker: {use: named, model: checker}}
rewards:
  verdict: {use: turn_signal, name: approved}
  turn_cost: null
