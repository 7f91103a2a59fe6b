extends: grpo
summary: One policy takes both seats of a zero-sum game, against a moving baseline for each game and seat.
systems: [SPIRAL]
family: Several roles
basis: code
departs: >-
  Baselines move after a step, and not after each game. A TextArena game forgives as many bad moves as its own rules
  do, and each costs a half.
env: game
env_options: {game: nim}
agent: {use: both_seats}
rewards:
  verdict: {use: of_role, role: agent, reward: {use: signal, name: return}}
  partner: {use: of_role, role: partner, reward: {use: signal, name: partner_return, default: 0.0}}
  format: {use: turn_signal, name: tool_error, weight: -0.5}
  # A reply that is cut ends the game too. At no cost, rambling would be safer than trying a move.
  malformed: {use: turn_signal, name: malformed, weight: -1.5}
  turn_cost: null
credit: {use: each_role, estimator: running_baseline}
