extends: grpo
summary: Start from synthesised dialogues whose checkers have been run, then drop groups whose outcomes agree.
systems: [EigenData]
family: Synthesis
basis: abstract
departs: A generator repairs its proposal. The cold start fine-tunes the user, who then stays frozen.
pending: Generators that revise their prompts.
env: service
env_options: {desk: tables}
agent: {use: both_seats}
roles: {partner: {use: frozen}}
select: [{use: mixed_outcomes}]
