extends: grpo
summary: Charge each token for its distance from the starting policy, and whiten the returns over the whole step.
systems: [REINFORCE++]
family: Episode credit
basis: others
annotate: {kl: {use: kl_penalty, weight: 0.01}}
credit: {use: token_returns}
adjust: [{use: whiten}]
loss: {policy: {reduce: token}}
