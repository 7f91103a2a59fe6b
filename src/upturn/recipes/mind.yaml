extends: grpo
summary: >-
  Reason in turns that each end in a candidate answer, decide after each whether to go on, and earn more in fewer.
systems: [MinD]
family: Cold starts and phases
basis: abstract
departs: A teacher plays such turns. No model rewrites long reasoning into them.
env: math
agent: {use: checked, attempts: 4, again: Go on.}
rewards: {turn_cost: {weight: 0.05}}
