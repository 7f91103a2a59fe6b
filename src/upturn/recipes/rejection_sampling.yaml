extends: expert_iteration
summary: Fine-tune on the successes among stored episodes.
family: Offline data and preferences
explorer: {use: stored}
