extends: grpo
summary: Two speakers choose which of their facts to use, and both earn for what was shared and for coherence.
systems: [Generation-Evaluation dialogue]
family: Several roles
basis: abstract
departs: They are an agent and a customer. A fact is chosen by saying it, and a judge grades coherence.
env: service
models: {judge: {use: local}}
agent: {use: both_seats}
rewards:
  verdict: {use: signal, name: relevant}
  coherence: {use: judge, model: judge, criteria: Is the conversation coherent?, show_reference: false}
  turn_cost: null
