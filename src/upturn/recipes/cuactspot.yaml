extends: grpo
summary: >-
  Fine-tune on rendered screens with clicks, boxes and drags of known coordinates, and score against the target regions.
  The cold start is all of its training.
systems: [CUActSpot]
family: Images and screens
basis: abstract
departs: Menus of the simulator stand in for its five kinds of scene, and templates write the instructions. Nothing is drawn.
env: gui
env_options: {kinds: [point, box, drag], looks: 4}
update: {use: none}
