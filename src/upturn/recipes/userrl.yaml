extends: grpo
summary: Several gyms whose users reward each turn. Total those with a discount, and share the advantage out among turns.
systems: [UserRL]
family: Turn credit
basis: code
departs: >-
  Two gyms in place of its eight, in which a rule gives the rewards. This is its Equalized/R2G, and `rl.credit.turns`
  and `episode` give the others. Credit below 0 counts as 0.
env: mixture
env_options:
  mix:
    orders: {name: service, desk: orders}
    diagnosis: {name: service, desk: diagnosis}
rewards:
  verdict: null
  turn_cost: null
  user: {use: turn_signal, name: user_reward}
credit: {use: redistributed, episode: discounted, turns: equal, discount: 0.8}
