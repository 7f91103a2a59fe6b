extends: grpo
summary: Clone the policy's own recent successes, while the limit on turns rises.
systems: [TTI]
family: Selection and curricula
basis: code
departs: >-
  One of its iterations is 4 steps here. The wrapper `second_attempt` is its prompt to look again. It plays a game by
  default; `--env browser` gives it web pages, and `env.view: both` their screenshots too.
env: game
horizon: {use: schedule, shares: [0.33, 0.66, 0.66, 1.0], every: 4}
replay: {use: recent}
credit: {use: successes}
loss: {policy: {use: likelihood, reduce: turn}}
