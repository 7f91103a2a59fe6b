extends: grpo
summary: Strike earlier results from the context. A success earns more if it read fewer tokens.
systems: [Agent-Omit]
family: Context and memory
basis: abstract
departs: Whole episodes are forked at their omissions. A cost on length stands for skipping thoughts.
env: game
min_reply_tokens: 32
agent: {use: omitting}
explorer: {use: one_turn, at: saved}
rewards:
  context: {use: gate, when: verdict, then: {use: turn_signal, name: context}, weight: -0.05}
  length: {use: length_cost, weight: 0.1}
credit: {use: within_trees}
