extends: grpo
summary: >-
  Draw several actions at each step, and take the one that a reward model rates best. After a failure, start again. No
  weights change.
systems: [Process-reward GUI guidance]
family: Images and screens
basis: abstract
departs: >-
  The simulator stands in for a phone. The rater is prompted and not trained, so name a strong one as `models.rater`. A
  reflection is asked for within the next reply.
env: gui
models: {rater: {use: local, max_reply_tokens: 4}}
wrappers:
  - {use: retry, attempts: 2, restart: true, message: "That failed. Think why, and start again from the first screen."}
min_turns: 8
agent: {use: best_step}
roles: {rater: {use: named, model: rater}}
update: {use: none}
