extends: grpo
summary: Take the mean reward of an episode's siblings as its baseline, which leaves the gradient unbiased.
systems: [RLOO]
family: Episode credit
basis: others
departs: The loss sums an episode's tokens, over a constant 256.
credit: {use: leave_one_out}
loss: {policy: {reduce: episode_sum, length: 256}}
