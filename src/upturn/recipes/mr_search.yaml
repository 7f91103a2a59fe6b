extends: grpo
summary: >-
  Make three attempts in one context, with a reflection between them. Each has its own advantage and the later ones.
systems: [MR-Search]
family: Context and memory
basis: code
departs: A reflection is a turn of its own, and belongs to the next attempt.
env: search
agent: {use: reflecting, attempts: 3}
rewards:
  verdict: {use: turn_signal, name: right}
  format: null
  turn_cost: null
credit: {use: windows, closed_by: attempt, discount: 1.0}
