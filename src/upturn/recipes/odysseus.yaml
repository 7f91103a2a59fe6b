extends: turn_ppo
summary: Take the value of each turn from a small network, and not from a second language model.
systems: [Odysseus]
family: Critics
basis: abstract
departs: >-
  The simulated app stands in for a video game. The network reads the end of the prompt, in which a screenshot is one
  feature, and no pixels.
env: gui
annotate: {critic: {use: small_critic}}
