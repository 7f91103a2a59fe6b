extends: grpo
summary: Record an unchanged program's calls. A run has one advantage and one weight, however many branches it has.
systems: [Agent Lightning]
family: Programs and live use
basis: code
departs: Calls share a prefix in the trainer's tree, and are never merged. A run with no reward is left out, not given 0.
env: program
rewards:
  verdict: {use: signal, name: reward}
  format: null
  turn_cost: null
