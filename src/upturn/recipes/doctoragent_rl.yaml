# On broken machines, in place of patients. For the paper's models, set env.user and add a `judge` reward.
extends: grpo
summary: Question a user who tells symptoms only when asked, then diagnose. Useful questions earn too.
systems: [DoctorAgent-RL]
env: service
env_options: {desk: diagnosis, withheld: 1.0}
rewards:
  questions: {use: signal, name: user_return, weight: 0.5}
