extends: grpo
summary: Given two screenshots in a row, do the action that led from the first to the second. No label is needed.
systems: [UI-Shift]
family: Images and screens
basis: abstract
departs: The pairs are edges of the simulator's graph, and not taken from logs. They are one click or scroll apart.
env: gui
env_options: {kinds: [shift]}
rewards: {turn_cost: null}
