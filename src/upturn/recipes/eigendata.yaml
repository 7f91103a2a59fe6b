# The paper fine-tunes its user first. Serve such a model, and name it as env.user.
extends: grpo
summary: Start from synthesised dialogues whose checkers have been run, then drop groups whose outcomes agree.
systems: [EigenData]
env: service
env_options: {desk: tables}
select: [{use: mixed_outcomes}]
