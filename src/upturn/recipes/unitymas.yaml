extends: turn_ppo
summary: >-
  Declare roles, a graph, rewards for roles, turns or episodes, and which roles share weights. PPO updates each set.
systems: [UnityMAS-O]
family: Several roles
basis: abstract
departs: The sets are adapters on one model, with one critic, and share the ranks and replicas. This graph is an example.
env: search
agent:
  use: workflow
  nodes:
    - {role: planner, instruction: Say what to look for.}
    - {role: searcher, acts: 2}
    - {role: agent, acts: 1, finishes: true, on_trouble: planner, next: agent}
roles: {searcher: {use: own}}
rewards:
  found: {use: of_role, role: searcher, reward: {use: signal, name: evidence}, weight: 0.5}
  turn_cost: null
credit: {use: each_role, estimator: turn_gae}
