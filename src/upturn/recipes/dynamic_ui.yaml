extends: grpo
summary: >-
  What is needed shows only between two actions. The agent sees each distinct frame since its last, and reflects after
  every action. No weights change.
systems: [DynamicUI]
family: Images and screens
basis: abstract
departs: >-
  A code that flashes up in the simulator stands in for its ten apps. Frames are told apart by their pixels and have no
  captions, thoughts are not filtered, and the agent writes its own reflection.
env: gui
env_options: {fleeting_codes: true, recording: true}
agent:
  use: workflow
  nodes: [{role: agent, acts: 1, finishes: true, reports: true}]
update: {use: none}
