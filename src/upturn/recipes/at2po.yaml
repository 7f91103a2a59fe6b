extends: grpo
summary: Branch at the least certain turns, pass the leaves' values up the tree, and clip one ratio for each turn.
systems: [AT2PO]
family: Trees and other explorers
basis: code
departs: The tree has `rl.group_size` leaves, of which 22 are the authors'.
explorer: {use: uncertain_tree}
credit: {use: node_values}
loss: {policy: {ratio: turn, low: 0.003, high: 0.004}}
update: {mini_batches: 2}
