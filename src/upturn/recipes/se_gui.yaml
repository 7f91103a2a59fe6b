extends: grpo
summary: Reward a click smoothly by its closeness to the target, on the examples that the model can already locate.
systems: [Self-evolving GUI grounding]
family: Images and screens
basis: abstract
departs: >-
  The simulator's controls stand in for curated examples. An example counts if one of its group's clicks hits, where the
  paper reads the last round's attention maps.
env: gui
env_options: {kinds: [point]}
rewards:
  closeness: {use: closeness}
  turn_cost: null
select: [{use: solve_rate, low: 0.01, high: 1.0}]
