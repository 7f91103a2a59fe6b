extends: grpo
summary: See only the question and a memory, which is rewritten after every search.
systems: [MemSearcher]
family: Context and memory
basis: code
departs: Writing the memory is a turn of its own. F1 and format are added, and not chosen between.
env: search
agent: {use: summary, share: 0.0, request: Rewrite your memory., heading: "Memory:"}
rewards:
  verdict: {use: signal, name: f1}
  turn_cost: null
loss: {policy: {reduce: token}}
