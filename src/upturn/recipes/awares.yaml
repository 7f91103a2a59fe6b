extends: grpo
summary: Answer from a small view or ask for tiles of a fixed menu, and pay for the area.
systems: [AwaRes]
family: Images and screens
basis: abstract
departs: >-
  A task's own box of evidence, and not a judge and a grounding model, says whether and where demonstrations zoom. The
  cost by area is a reading.
env: zoom
env_options: {plain_share: 0.3}
rewards:
  turn_cost: null
  cost: {use: signal, name: total_cost, weight: -0.5}
