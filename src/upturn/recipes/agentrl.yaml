extends: grpo
summary: Whiten the advantages of each environment of a mixture apart, so that none drowns the others out.
systems: [AgentRL]
family: Episode credit
basis: paper
pending: Sampling from earlier policies; asynchronous training.
adjust: [{use: whiten, by: env}]
