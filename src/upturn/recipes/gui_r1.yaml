extends: grpo
summary: Take single steps in one action space, with rule rewards for the action's type, its place and the whole of it.
systems: [Unified-action GUI RL]
family: Images and screens
basis: abstract
departs: Looks of the simulator stand in for platforms, and its shortest paths for a curated set of labelled actions.
env: gui
env_options: {kinds: [step], looks: 5}
rewards:
  tool: {use: turn_signal, name: right_tool, weight: 0.5}
  point: {use: point_in_box, weight: 0.5}
  turn_cost: null
