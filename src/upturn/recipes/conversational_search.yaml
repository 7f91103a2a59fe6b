extends: grpo
summary: Answer the last turn of a conversation. A query earns for being close to what the user means by it.
systems: [Conversational search agent]
family: Environments
basis: abstract
departs: The earlier turns are given, and the agent cannot ask back.
env: search
env_options: {conversation_share: 1.0}
rewards:
  verdict: {use: signal, name: f1, weight: 1.0}
  intent: {use: signal, name: intent, weight: 0.2}
  turn_cost: null
