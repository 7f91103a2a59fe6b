extends: grpo
summary: Cut recorded episodes after a failed attempt, and learn only the next one. Some of the feedback is false.
systems: [Cobalt]
family: Offline data and preferences
basis: code
departs: >-
  The next attempt has two turns. False feedback is another recorded result, and the reward is the share of tests
  passed.
env: code
explorer: {use: logged_prefixes, at: failed_test, turns: 2, misleading: 0.2}
rewards:
  partial: {use: signal, name: partial, weight: 0.2}
  turn_cost: null
loss: {policy: {high: 0.4}, kl: {weight: 0.0001}}
