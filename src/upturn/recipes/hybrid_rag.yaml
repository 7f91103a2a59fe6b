extends: grpo
summary: Choose between a cheap passage search and a costlier graph search. A right answer earns more if it cost less.
systems: [Graph-text hybrid RAG]
family: Environments
basis: abstract
departs: >-
  The graph is that of the pages' links. This is the second stage. The first is a run with `rl.rewards.thrift.weight` at
  0, whose policy is then `model.start`.
pending: Both stages in one run.
env: search
env_options: {tools: [search, graph]}
rewards:
  thrift: {use: signal, name: thrift, weight: 0.5}
  turn_cost: null
