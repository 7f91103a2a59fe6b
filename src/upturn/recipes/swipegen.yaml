extends: grpo
summary: Find the swipes that have an effect, train on them, and score a swipe by its start, its direction and its length.
systems: [SwipeGen]
family: Images and screens
basis: abstract
departs: The simulator's graph is searched, and no real app. Its lists scroll only up and down, and a swipe has no speed.
env: gui
env_options: {kinds: [swipe], looks: 4}
rewards:
  start: {use: turn_signal, name: swipe_start, weight: 0.3}
  direction: {use: turn_signal, name: swipe_direction, weight: 0.3}
  length: {use: turn_signal, name: swipe_length, weight: 0.3}
  turn_cost: null
