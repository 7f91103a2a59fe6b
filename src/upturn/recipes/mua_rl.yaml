extends: grpo
summary: Talk with a simulated user and call tools. Only the final state and the required statements earn.
systems: [MUA-RL]
family: Simulated users
basis: code
departs: The user is a script until you set `env.user`. For its tasks, name tau2's retail folder as `env.source`.
env: service
rewards: {format: null, turn_cost: null}
loss: {kl: {weight: 0.001}}
