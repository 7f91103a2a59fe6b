extends: grpo
summary: Add rewards for the names and word pairs that a query shares with the reference, and for a budget of turns.
systems: [SQL-Trail]
family: Rewards
basis: others
departs: Difficulty is the number of joins, groupings, orderings, nestings and set operations among a task's tags.
rewards:
  verdict: {weight: 5.0}
  turn_cost: {use: turn_budget, weight: 2.0}
  names: {use: signal, name: names}
  pairs: {use: signal, name: pairs}
  runs: {use: signal, name: runs}
  format: {weight: 1.0}
loss: {policy: {high: 0.28}}
update: {mini_batches: 2}
