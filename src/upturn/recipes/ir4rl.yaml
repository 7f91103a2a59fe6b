extends: grpo
summary: Render each prefix of a drawing's code, and add the change in likeness that a stretch makes to its tokens' advantages.
systems: [IR4RL]
family: Images and screens
basis: abstract
departs: A stretch is an SVG element or a statement of matplotlib code; there is no TikZ. Likeness is of ink and edges.
env: draw
env_options: {drawings: 1}
rewards:
  verdict: null
  turn_cost: null
  similarity: {use: signal, name: similarity}
annotate: {progress: {use: render_progress}}
adjust: [{use: token_bonus}]
