extends: grpo
summary: >-
  A judge reads what came of each reply. Its grade is the advantage, and its hint makes the policy its own teacher.
systems: [OpenClaw-RL]
family: Distillation
basis: code
departs: Grades and hints are asked for apart. A schedule trains on what was served while serving goes on, once you set `rl.explorer.source`.
models: {judge: {use: local, max_reply_tokens: 32}}
explorer: {use: served, ready: answered}
rewards:
  verdict: {use: turn_judge, model: judge, top: 1, signed: true, show_reference: false}
  feedback: {use: turn_signal, name: feedback}
  format: null
  turn_cost: null
annotate:
  teacher: {use: teacher, hints: [{use: judged, model: judge}]}
credit: {use: immediate}
adjust: [{use: teacher_gap}]
loss: {policy: {high: 0.28}}
update: {mini_batches: 2}
