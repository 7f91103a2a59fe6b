extends: grpo
summary: Whiten the advantages of each environment of a mixture apart, and let earlier policies take some of the turns.
systems: [AgentRL]
family: Episode credit
basis: paper
departs: >-
  Two environments stand in for its five, until you set `env.mix`. The pool of policies is a reading, and their tokens get a
  capped importance weight.
staleness: 2
env: mixture
env_options:
  mix:
    db: {name: sql}
    orders: {name: service}
explorer: {use: earlier_policies}
adjust: [{use: whiten, by: env}]
