extends: grpo
summary: Write SVG for an image in one turn, and reward the likeness of its rendering together with short code.
systems: [RLRF (rendering feedback)]
family: Images and screens
basis: abstract
departs: Likeness is of ink and edges, with no learned perceptual model. Length is counted from 0, and not against a reference's.
env: draw
env_options: {drawings: 1}
rewards:
  verdict: null
  turn_cost: null
  similarity: {use: signal, name: similarity}
  length: {use: length_cost, span: 1024, weight: 0.2}
