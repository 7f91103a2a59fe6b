extends: grpo
summary: Reward the last drawing's similarity to the target, and each turn for beating the best drawing so far.
family: Images and screens
env: draw
rewards:
  verdict: {weight: 0.2}
  turn_cost: null
  format: {use: turn_signal, name: malformed, weight: -0.1}
  similarity: {use: signal, name: similarity}
  improvement: {use: turn_signal, name: improvement, weight: 0.5}
credit: {use: turn_leave_one_out, discount: 0.9}
