extends: grpo
summary: Write a logged reply again in the light of the user's reaction, rank the versions, and prefer the better.
systems: [RLHI]
family: Offline data and preferences
basis: abstract
departs: A judge ranks them. A persona comes from the one conversation, once you set `rl.explorer.profiler`.
env: service
models: {judge: {use: local}}
explorer: {use: rewritten}
rewards:
  verdict: {use: judge, model: judge, criteria: Does its last reply serve the user well?, show_reference: false}
  format: null
  turn_cost: null
loss: {policy: {use: likelihood, track: preference, reduce: episode_sum}}
update: {use: dpo, of: turn}
