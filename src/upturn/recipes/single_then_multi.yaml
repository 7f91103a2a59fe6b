extends: grpo
summary: After the cold start, learn single turns against the teacher's, and then whole episodes.
systems: [GUI Exploration Lab]
family: Cold starts and phases
basis: abstract
departs: A lake stands in for its screens.
pending: Screens.
env: game
phases:
  - steps: 10
    explorer: {use: semi_online, patches: 100}
    rewards: {verdict: {use: turn_signal, name: match}, format: null, turn_cost: null}
    credit: {use: stepwise, cut_by: departed, discount: 0.0}
  - reset: [optimizer, reference]
