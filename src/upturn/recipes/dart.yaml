extends: grpo
summary: Put a task's newest success into a group that only fails, and hold its turns near its longest success.
systems: [DART]
family: Selection and curricula
basis: code
departs: >-
  The simulator stands in for a desktop. The limit on turns is a reading. The store of successes starts empty, and all
  tasks get equally many episodes.
env: gui
staleness: 2
horizon: {use: longest_success}
replay: {use: successes, per_task: 1, pick: newest, importance_cap: 1.0}
select: [{use: mixed_outcomes}]
