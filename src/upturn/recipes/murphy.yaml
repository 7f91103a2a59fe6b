extends: grpo
summary: Each failed test starts a new group. Rewards pass up the tree, and the groups of least spread are pruned.
systems: [MURPHY]
family: Trees and other explorers
basis: abstract
departs: The rules are readings. A program earns when it is submitted. Only the first two failures branch.
env: code
explorer: {use: expanding, after: failed_test, depth: 2}
credit: {use: backed_up, closed_by: failed_test, rule: max, keep: 0.75}
