extends: grpo
summary: Choose between a cheap passage search and a costlier graph search. A right answer earns more if it cost less.
systems: [Graph-text hybrid RAG]
family: Environments
basis: abstract
departs: The graph is that of the pages' links. Cost counts after 14 steps.
env: search
env_options: {tools: [search, graph]}
rewards:
  thrift: {use: signal, name: thrift, weight: 0.5}
  turn_cost: null
phases: [{steps: 14, rewards: {thrift: {weight: 0.0}}}, {}]
