extends: grpo
summary: Question a user who tells symptoms only when asked, then diagnose. Useful questions earn too.
systems: [DoctorAgent-RL]
family: Simulated users
basis: abstract
departs: >-
  Broken machines, in place of patients. A rule scores the questions. For the paper's models, set `env.user` and add a
  `judge` reward.
env: service
env_options: {desk: diagnosis, withheld: 1.0}
rewards:
  questions: {use: signal, name: user_return, weight: 0.5}
