extends: grpo
summary: Reward a turn by how much better a fixed model can then tell the user's hidden state.
systems: [Curiosity user-model reward]
family: Rewards
basis: abstract
departs: The hidden state is a machine's fault, and the predictor is the policy that RL started from. There is no critic.
env: service
env_options: {desk: diagnosis}
annotate: {belief: {use: belief_gain, believer: start, weight: 0.5}}
credit: {use: turn_leave_one_out, discount: 0.95}
