extends: grpo
summary: Prefer the better of two stored episodes of a task, by TRL's DPO loss on the policy's tokens.
family: Offline data and preferences
explorer: {use: stored}
loss: {policy: {use: likelihood, track: preference, reduce: episode_sum}}
update: {use: dpo, beta: 0.1}
