# The paper's user is a model: name one as env.user. Its tasks are tau-bench's: name the retail folder as env.source.
extends: grpo
summary: Talk with a simulated user and call tools. Only the final state and the required statements earn.
systems: [MUA-RL]
env: service
rewards: {format: null, turn_cost: null}
loss: {kl: {weight: 0.001}}
