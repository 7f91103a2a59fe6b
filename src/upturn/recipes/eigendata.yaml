extends: grpo
summary: Start from synthesised dialogues whose checkers have been run, then drop groups whose outcomes agree.
systems: [EigenData]
family: Synthesis
basis: abstract
departs: >-
  One generator, the step `propose`, repairs its proposals, and with `revisions` its own prompt. The cold start
  fine-tunes the user, who then stays frozen.
env: service
env_options: {desk: tables}
agent: {use: both_seats}
roles: {partner: {use: frozen}}
select: [{use: mixed_outcomes}]
