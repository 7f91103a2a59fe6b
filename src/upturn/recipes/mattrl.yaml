extends: grpo
summary: Specialists discuss each step. Their best turns are stored, and shown in later discussions. No weights change.
systems: [MATTRL]
family: Several roles
basis: abstract
departs: One round of discussion comes before each action. A turn's worth is its advantage.
env: math
agent:
  use: workflow
  nodes:
    - {role: proposer, instruction: Propose the next step.}
    - {role: sceptic, instruction: Correct the proposal or agree.}
    - {role: agent, acts: 1, finishes: true}
library: {use: step_lessons, similarity: 0.5}
credit: {use: discounted}
update: {use: none}
