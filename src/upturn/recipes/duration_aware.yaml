extends: grpo
summary: Weigh each attempt's gradient by its running time, so that asynchronous collection does not favour quick ones.
systems: [Duration-aware updates]
family: Scale
basis: abstract
departs: >-
  upturn trains on every task that it begins, so the weight only favours slow attempts. A program that runs earns partial
  credit, in place of the progress prints that a second model inserts.
env: code
env_options: {mode: optimisation}
wrappers: [{use: timed}]
staleness: 2
rewards:
  ran: {use: turn_signal, name: ran, weight: 0.1}
adjust: [{use: by_duration}]
