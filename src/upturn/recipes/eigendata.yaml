extends: grpo
summary: Start from synthesised dialogues whose checkers have been run, then drop groups whose outcomes agree.
systems: [EigenData]
family: Synthesis
basis: abstract
departs: A generator repairs its proposal. A user that you have fine-tuned can be served as `env.user`.
pending: Training the user; generators that revise their prompts.
env: service
env_options: {desk: tables}
select: [{use: mixed_outcomes}]
