extends: grpo
summary: >-
  Fine-tune one adapter to write rubrics and check them as `models.expert` does, to be the judge of `rifl`. The policy
  stays as it is.
family: Rewards
models: {expert: {use: local, max_reply_tokens: 64}}
annotate:
  apprentice: {use: apprentice, reward: {use: rubric, model: expert}}
update: {use: none}
