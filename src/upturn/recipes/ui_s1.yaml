extends: grpo
summary: >-
  Follow a recorded expert with no live environment, patch in its turn where the policy departs, and credit the matches.
systems: [UI-S1]
family: Offline data and preferences
basis: code
departs: >-
  A half is for the right tool with other arguments. It runs on any environment: for screenshots, take `gui` or give
  logs, and set `rl.explorer.within` to about a tenth of the range of the coordinates.
explorer: {use: semi_online}
rewards:
  verdict: {use: turn_signal, name: match, weight: 0.9}
  format: {use: turn_signal, name: formed, weight: 0.1}
  turn_cost: null
credit: {use: stepwise, cut_by: departed, discount: 0.5}
