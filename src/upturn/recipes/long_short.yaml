extends: grpo
summary: Two models take turns at thinking, one about what matters and one tersely, for a short and right solution.
systems: [Long-Short]
family: Several roles
basis: abstract
departs: They are adapters that start from one cold start.
pending: Cold starts of their own, from chunks valued by sampling.
env: math
agent:
  use: workflow
  nodes:
    - {role: long, instruction: Think the hard step through.}
    - {role: agent, instruction: Be brief., acts: 1, finishes: true}
roles: {long: {use: own}}
rewards:
  turn_cost: {use: gate, when: verdict, then: {use: length_cost, span: 1024}, weight: 0.3}
