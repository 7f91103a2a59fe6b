extends: grpo
summary: Play, keep the successes, and fine-tune on them, step after step.
family: Offline data and preferences
credit: {use: successes}
loss: {policy: {use: likelihood, reduce: token}}
