extends: grpo
summary: Mark the region of interest before each action. Rules reward the format, the region's overlap and the action.
systems: [BTL-UI]
family: Images and screens
basis: abstract
departs: >-
  The simulator labels one region, and marking it is a turn of its own. The scripted teacher shows no reasoning between
  the two.
env: gui
env_options: {kinds: [step], regions: true}
rewards:
  region: {use: turn_signal, name: overlap}
  turn_cost: null
