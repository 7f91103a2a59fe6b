extends: grpo
summary: Alternate multi-turn RL on screens with a fresh supervised round on the successes that it has gathered.
systems: [UI-TARS-2]
family: Images and screens
basis: abstract
departs: >-
  The simulator stands in for its desktops, and shares no file with the terminal, which some tasks need for their
  request. The verdict vets a trajectory. Advantages come from the group.
env: gui
wrappers: [{use: terminal, filed: 0.25}]
replay: {use: archive}
phases:
  - {steps: 20, reset: [optimizer, reference]}
  - steps: 4
    reset: [weights, optimizer]
    explorer: {use: nothing}
    replay: {draw: 48}
    loss: {policy: {use: likelihood, reduce: token}}
