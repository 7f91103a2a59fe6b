# On broken machines, in place of patients. With env.simulator, a model gives the results of tests.
extends: grpo
summary: Order tests, then diagnose. The right diagnosis earns, and so do relevant tests.
systems: [DiagGym]
env: service
env_options: {desk: diagnosis, withheld: 0.0}
rewards:
  relevant: {use: signal, name: relevant, weight: 0.5}
