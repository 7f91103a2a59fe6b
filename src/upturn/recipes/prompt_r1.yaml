extends: grpo
summary: >-
  A small model writes a prompt for a large frozen one, reads its reply, and answers. Only well-formed successes earn.
systems: [Prompt-R1]
family: Several roles
basis: abstract
departs: There is one exchange before each action. The expert is the cold start until you name one in `rl.roles`.
env: math
agent:
  use: workflow
  nodes:
    - {role: prompter, instruction: Ask the expert for what is needed next.}
    - {role: expert, instruction: Answer the prompter., sees: messages}
    - {role: agent, acts: 1, finishes: true}
roles: {expert: {use: frozen}}
rewards:
  verdict: {use: gate, when: format, then: verdict}
  turn_cost: null
