# With env.conversations the tasks come from recorded sessions, and with env.user a model plays the user.
extends: grpo
summary: Mend a repository for a user who steps in after a wrong hand-in. Each correction costs.
systems: [SWE-Together]
family: Benchmarks and studies
basis: abstract
departs: The user is a script that speaks only after a `submit`, until you set `env.user`.
env: code
env_options: {mode: repository, corrections: 2}
rewards:
  corrections: {use: signal, name: corrections, weight: -0.1}
