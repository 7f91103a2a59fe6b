extends: grpo
summary: After the cold start, learn single actions against step labels, and then whole tasks with one reward for each.
systems: [Mobile-R1]
family: Images and screens
basis: abstract
departs: The simulator stands in for a phone, its shortest paths for annotated actions, and its verdict for a task's reward.
env: gui
phases:
  - steps: 10
    explorer: {use: logged_prefixes, stand_in: teacher}
    rewards: {verdict: {use: turn_signal, name: on_path}, turn_cost: null}
  - reset: [optimizer, reference]
