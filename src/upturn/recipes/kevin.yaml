extends: grpo
summary: Score every refinement, and give a turn its own score with a discounted share of the later ones.
systems: [Kevin]
family: Turn credit
basis: paper
departs: Heuristics in place of GPU kernels. The verdict on hidden instances is a reward too. Earlier reasoning is dropped, and not summarised.
env: code
env_options: {mode: optimisation}
agent: {use: window, turns: null, reasoning: false}
rewards:
  turn_cost: null
  correct: {use: turn_signal, name: ran, weight: 0.3}
  quality: {use: turn_signal, name: quality}
credit: {use: discounted, discount: 0.4}
loss: {policy: {high: 0.28, reduce: turn}}
update: {mini_batches: 2}
