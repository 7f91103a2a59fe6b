extends: agent_lightning
summary: Make each call of a program a sample that has the run's reward, and train the roles that you choose.
systems: [Agent Lightning (LightningRL)]
family: Programs and live use
basis: abstract
departs: The gateway records the calls, in place of tracing. That the baseline is over runs is a reading. Choose with `rl.roles`.
loss: {policy: {reduce: turn}}
