extends: grpo
summary: Take the mean reward of an episode's siblings as its baseline, which leaves the gradient unbiased.
systems: [RLOO]
family: Episode credit
basis: others
credit: {use: leave_one_out}
loss: {policy: {reduce: episode_sum, length: 256}}
