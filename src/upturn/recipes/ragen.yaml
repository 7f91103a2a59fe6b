extends: starpo_s
summary: Add a critic to StarPO-S, with GAE over turns and then over each turn's tokens.
systems: [RAGEN]
family: Selection and curricula
basis: code
departs: Turns end where they end, and not at rewards other than 0. `sokoban` adds its game.
env: game
annotate: {critic: {use: critic}}
credit: {use: bilevel_gae}
adjust: [{use: whiten}]
loss: {policy: {reduce: token}}
