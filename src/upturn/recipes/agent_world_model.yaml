# For databases that a model writes, set env.designer and env.scenarios; for tasks, add the synthesis step `propose`.
extends: grpo
summary: Train on generated databases, with tools, tasks and checkers made from each schema.
systems: [Agent World Model]
family: Synthesis
basis: code
departs: Tools and checkers come from the schema, and no model writes code. Tasks come after the database.
env: service
env_options: {desk: tables}
rewards:
  partial: {use: signal, name: partial, default: 0.0, weight: 0.1}
