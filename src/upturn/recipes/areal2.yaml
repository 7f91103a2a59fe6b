extends: grpo
summary: Store deployed calls through a redaction hook, and let their statistics decide when the weights are updated.
systems: [AReaL2.0]
family: Programs and live use
basis: abstract
departs: A schedule is the controller, which trains while serving goes on, and it changes weights only. Its thresholds and the running baseline are readings.
explorer: {use: served, newest: 2000, least: 200, below: 0.8}
rewards:
  verdict: {use: signal, name: feedback, default: 0.0}
  format: null
  turn_cost: null
credit: {use: running_baseline}
