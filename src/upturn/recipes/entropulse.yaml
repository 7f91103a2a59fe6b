extends: grpo
summary: When the reward stalls and entropy has fallen, fine-tune on a varied sample of earlier successes, and go on.
systems: [Entropulse]
family: Cold starts and phases
basis: others
departs: >-
  The simulator stands in for desktops. The test for a stall and the resets are readings. RL also pauses after 20 steps.
env: gui
replay: {use: archive}
phases:
  - {steps: 20, until: {window: 5}, reset: [optimizer, reference]}
  - steps: 3
    reset: [optimizer]
    explorer: {use: nothing}
    replay: {draw: 48}
    loss: {policy: {use: likelihood, reduce: token}, kl: {weight: 0.0}}
