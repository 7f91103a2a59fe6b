extends: grpo
summary: After the cold start, learn single turns against the teacher's, and then whole episodes.
systems: [GUI Exploration Lab]
family: Cold starts and phases
basis: abstract
departs: >-
  Screens have labelled controls in place of icons, and a route ends on arrival. A click matches `within` 1 of the
  teacher's, which suits a grid of 10; raise that with `env.grid`.
env: gui
phases:
  - steps: 10
    explorer: {use: semi_online, patches: 100, within: 1}
    rewards: {verdict: {use: turn_signal, name: match}, format: null, turn_cost: null}
    credit: {use: stepwise, cut_by: departed, discount: 0.0}
  - reset: [optimizer, reference]
