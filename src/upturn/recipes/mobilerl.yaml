extends: grpo
summary: Favour a group's shortest success, replay episodes of high advantage, and cool down tasks that keep failing.
systems: [MobileRL]
family: Selection and curricula
basis: paper
departs: The simulator stands in for a phone. An episode is replayed once.
env: gui
curriculum: {use: cooling}
rewards:
  verdict: {use: shortest_success}
  turn_cost: null
replay: {use: best}
select: [{use: few_negatives, per_positive: 2.0}]
