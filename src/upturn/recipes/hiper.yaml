extends: ppo
summary: Keep or switch a subgoal at each turn. Run GAE within a subgoal for actions, and across subgoals for plans.
systems: [HiPER]
family: Critics
basis: code
departs: >-
  A kept subgoal is not written again. The teacher's subgoals are runs of one call. All values are read before the reply, and
  an episode at its turn limit counts as ended. Penalties are scaled to a reward of 1.
env: game
wrappers: [{use: subgoals}]
min_reply_tokens: 32
agent: {use: subgoals}
rewards:
  turn_cost: null
  keep: {use: turn_signal, name: keep, average: true, weight: -0.03}
  undecided: {use: turn_signal, name: undecided, weight: -0.01}
credit: {use: hierarchical_gae}
adjust: [{use: by_span}]
