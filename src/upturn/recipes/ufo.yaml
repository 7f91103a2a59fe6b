extends: grpo
summary: A wrong answer gets only "try again". Later successes earn less, and repeated answers cost.
systems: [UFO]
family: Environments
basis: code
departs: Any environment.
wrappers: [{use: retry, attempts: 5, discount: 0.5}]
rewards:
  verdict: null
  turn_cost: null
  discounted: {use: signal, name: discounted}
  repeats: {use: signal, name: repeats, weight: -0.5}
