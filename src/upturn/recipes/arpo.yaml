extends: grpo
summary: Train on a fixed set of tasks that are sometimes solved, and put an old success into a group that only fails.
systems: [ARPO]
family: Selection and curricula
basis: code
departs: >-
  The simulator stands in for a desktop. Tasks are screened by their first group in training, and not beforehand.
  Success is the verdict, and not a reward.
env: gui
curriculum: {use: screened, tasks: 128}
replay: {use: successes, per_task: 8}
loss: {policy: {high: 0.3}}
update: {mini_batches: 2}
