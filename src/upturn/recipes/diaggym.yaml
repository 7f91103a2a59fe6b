extends: grpo
summary: Order tests, then diagnose. The right diagnosis earns, and so do relevant tests.
systems: [DiagGym]
family: Environments
basis: abstract
departs: >-
  Broken machines, in place of health records. The simulator is trained beside the policy, and gives the results of
  tests in a run that names it as `env.simulator`. The reward `rubric` adds rubrics.
env: service
env_options: {desk: diagnosis, withheld: 0.0}
rewards:
  relevant: {use: signal, name: relevant, weight: 0.5}
annotate: {simulator: {use: simulator}}
