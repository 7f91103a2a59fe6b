extends: turn_ppo
summary: Take the value of each turn from a small network, and not from a second language model.
systems: [Odysseus]
family: Critics
basis: abstract
departs: The network reads the end of the prompt.
pending: Screenshots.
env: game
annotate: {critic: {use: small_critic}}
