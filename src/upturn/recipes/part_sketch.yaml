extends: grpo
summary: Draw one part a turn on a canvas that is shown after each, and compare the siblings' drawings turn by turn.
systems: [Part-wise sketch agent]
family: Images and screens
basis: abstract
departs: >-
  Parts are the reference's top-level elements, which no model groups or labels. The agent is shown the target in place of
  descriptions of its parts, and each canvas is held against the whole target. Demonstrations draw one part a turn, and
  only `episode.max_reply_tokens` keeps the policy from drawing more.
env: draw
env_options: {canvas: add}
min_turns: 3
rewards:
  verdict: null
  turn_cost: null
  format: {use: turn_signal, name: malformed, weight: -0.1}
  part: {use: turn_signal, name: gain}
credit: {use: turn_leave_one_out, discount: 0.5}
