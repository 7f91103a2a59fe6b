extends: grpo
summary: Whiten the advantages of each environment of a mixture apart, so that none drowns the others out.
systems: [AgentRL]
family: Episode credit
basis: paper
departs: Two environments stand in for its five, until you set `env.mix`.
pending: Sampling from earlier policies; asynchronous training.
env: mixture
env_options:
  mix:
    db: {name: sql}
    orders: {name: service}
adjust: [{use: whiten, by: env}]
