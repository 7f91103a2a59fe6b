extends: grpo
summary: Normalise discounted returns over a group's turns, with partial credit for failures that resemble its successes.
systems: [GTPO (Group Turn Policy Optimization)]
family: Turn credit
basis: abstract
departs: Resemblance is of pairs of words, and not of embeddings.
env: math
rewards:
  turn_cost: null
  format: {use: turn_signal, name: malformed, weight: -0.1}
  resemblance: {use: resemblance, weight: 0.5}
credit: {use: discounted, discount: 0.9}
