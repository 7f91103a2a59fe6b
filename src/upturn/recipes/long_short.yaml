extends: grpo
summary: Two models take turns at thinking, one about what matters and one tersely, for a short and right solution.
systems: [Long-Short]
family: Several roles
basis: abstract
departs: >-
  They are adapters. After one cold start, a first phase fine-tunes each on its own turns. A chunk is one of the
  teacher's steps.
env: math
agent:
  use: workflow
  nodes:
    - {role: long, instruction: Think the hard step through.}
    - {role: agent, instruction: Be brief., acts: 1, finishes: true}
roles: {long: {use: own}}
rewards:
  turn_cost: {use: gate, when: verdict, then: {use: length_cost, span: 1024}, weight: 0.3}
phases:
  - steps: 4
    explorer: {use: valued_thoughts}
    credit: {use: successes}
    loss: {policy: {use: likelihood, reduce: token}}
  - {reset: [optimizer, reference]}
