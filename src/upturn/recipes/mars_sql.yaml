extends: grpo
summary: One role narrows the schema, one writes and revises queries, and a trained verifier picks among the samples.
systems: [MARS-SQL]
family: Several roles
basis: code
departs: >-
  The three are adapters that learn in one run, the first two from one reward. Set `evaluation.samples` for the picking. The verifier's yes is set
  against its no.
agent:
  use: workflow
  nodes:
    - {role: grounder, instruction: Find the tables and columns that are needed., acts: 2, reports: true}
    - {role: agent, acts: 100, finishes: true, sees: messages, next: agent}
roles: {grounder: {use: own}}
rewards:
  turn_cost: null
annotate: {verifier: {use: verifier}}
