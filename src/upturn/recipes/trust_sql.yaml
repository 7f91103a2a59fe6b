extends: grpo
summary: Explore, propose columns, try a query and confirm. The proposal's reward trains only the turns up to it.
systems: [TRUST-SQL]
family: Turn credit
basis: code
departs: >-
  A proposal is `table(a, b)` and not JSON, and no reasoning block is required. `env.match: bird` gives its comparison of
  rows as sets. The four phases need 4 turns, or 5 on a larger schema.
env: sql
env_options: {propose: true}
min_turns: 5
rewards:
  verdict: {weight: 0.8}
  runs: {use: signal, name: runs, weight: 0.2}
  format: {use: gate, when: format, then: {use: signal, name: phases}, weight: 0.1}
  turn_cost: null
  schema: {use: gate, when: verdict, then: {use: signal, name: proposal}}
credit: {use: dual_track, reward: schema, ends_at: [proposed, explored]}
loss: {schema: {use: clipped, track: early, weight: 0.25}}
