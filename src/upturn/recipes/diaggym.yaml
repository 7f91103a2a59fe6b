extends: grpo
summary: Order tests, then diagnose. The right diagnosis earns, and so do relevant tests.
systems: [DiagGym]
family: Environments
basis: abstract
departs: >-
  Broken machines, in place of health records. `env.simulator` has a model give the results of tests, and the reward
  `rubric` adds rubrics.
pending: Training the simulator.
env: service
env_options: {desk: diagnosis, withheld: 0.0}
rewards:
  relevant: {use: signal, name: relevant, weight: 0.5}
