extends: grpo
summary: A planner says what to do next, and an executor does it. Each has an adapter.
family: Several roles
agent:
  use: workflow
  nodes:
    - {role: planner, instruction: Say what to do next.}
    - {role: agent, acts: 1, finishes: true}
roles: {planner: {use: own}}
rewards: {turn_cost: null}
