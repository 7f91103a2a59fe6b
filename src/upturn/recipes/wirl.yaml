extends: grpo
summary: The turns up to each experiment share its result, against the mean of the step, and are trained on before the episode goes on.
systems: [WIRL]
family: Turn credit
basis: abstract
departs: Three tiers of reward, for failing, running and improving, with no trend. Heuristics in place of Kaggle's tasks. An episode waits for each update, so there is no lag to correct, and its earlier calls are made again.
env: code
env_options: {mode: optimisation}
explorer: {use: continuing, after: evaluated}
rewards:
  verdict: null
  format: null
  turn_cost: null
  evaluated: {use: turn_signal, name: evaluated, weight: -1.0}
  ran: {use: turn_signal, name: ran, weight: 0.6}
  improved: {use: turn_signal, name: improved, weight: 1.4}
credit: {use: windows, closed_by: evaluated, unclosed: skip, baseline: none}
adjust: [{use: whiten, scale: false}]
