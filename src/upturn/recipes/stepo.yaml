extends: grpo
summary: Make each turn a sample, with the episode's advantage divided by its turns.
systems: [STEPO]
family: Episode credit
basis: others
departs: >-
  The simulator stands in for a desktop. Of its host's mixing of tasks, only the preference for those that are solved
  half of the time.
env: gui
staleness: 2
curriculum: {use: by_difficulty, aim: 0.5}
adjust: [{use: per_turn}]
loss: {policy: {reduce: turn}}
