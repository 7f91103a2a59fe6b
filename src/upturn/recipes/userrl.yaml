# The paper's Equalized/R2G: rewards of turns are totalled with a discount of 0.8, and all turns share the advantage.
extends: grpo
summary: Several gyms whose users reward each turn, so that useful questions and an early finish earn.
systems: [UserRL]
env: mixture
env_options:
  mix:
    orders: {name: service, desk: orders}
    diagnosis: {name: service, desk: diagnosis}
rewards:
  verdict: null
  turn_cost: null
  user: {use: signal, name: user_return}
