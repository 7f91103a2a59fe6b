# This is the paper's second stage. For its first, train with rl.rewards.thrift.weight at 0, and name the result as
# model.start here.
extends: grpo
summary: Choose between a cheap passage search and a costlier graph search. A right answer earns more if it cost less.
systems: [Graph-text hybrid RAG]
env: search
env_options: {tools: [search, graph]}
rewards:
  thrift: {use: signal, name: thrift, weight: 0.5}
  turn_cost: null
