extends: grpo
summary: Take the group's mean reward away, and then whiten over the step's tokens.
systems: [REINFORCE++ with a baseline]
family: Episode credit
basis: others
credit: {use: centred}
adjust: [{use: whiten}]
loss: {policy: {reduce: token}}
