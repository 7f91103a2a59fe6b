extends: grpo
summary: >-
  A video plays on while the user makes, changes and cancels a standing request. Alerts must come at the right frames. No
  weights change.
systems: [IPIBench]
family: Images and screens
basis: abstract
departs: Frames of one colour stand in for video. There are no other questions between, and no wrapper that tracks requests.
env: zoom
env_options: {synthesis: streams, count: 60}
min_turns: 6
update: {use: none}
