extends: grpo
summary: Fork a few episodes at random turns. A leaf is compared within its tree, and with all leaves.
systems: [Tree-GRPO]
family: Trees and other explorers
basis: code
departs: The trees have `rl.group_size` leaves in all, and none is thrown away.
explorer: {use: random_tree}
credit: {use: within_trees}
loss: {kl: {weight: 0.001}}
