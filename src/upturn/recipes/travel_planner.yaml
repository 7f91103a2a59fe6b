extends: grpo
summary: For a small model, go from a dense reward to a sparse one in stages, with tools that sometimes fail.
systems: [TravelPlanner RL recipe]
family: Whole pipelines
basis: abstract
departs: A service desk stands in for its travel plans.
env: service
wrappers: [{use: unreliable}]
phases:
  - {steps: 14, rewards: {dense: {use: signal, name: partial}}}
  - {steps: 14, rewards: {dense: {use: signal, name: state, weight: 0.5}}}
  - {}
