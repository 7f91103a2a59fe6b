extends: grpo
summary: Choose tools freely between thoughts, for rewards on the outcome, in mathematics and in function calling.
systems: [ARTIST]
family: Whole pipelines
basis: abstract
departs: Calls and their results are turns, not spans of one reply.
env: mixture
env_options:
  mix:
    sums: {name: math, problems: 600}
    orders: {name: service}
