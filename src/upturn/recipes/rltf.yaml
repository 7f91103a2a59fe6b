extends: grpo
summary: In training, try again after a critique, and learn to give the second attempt with no critique at all.
systems: [RLTF]
family: Distillation
basis: abstract
departs: This is the self-distilling variant. Only second attempts that succeed are learnt, against their group's mean.
models: {critic: {use: local, max_reply_tokens: 48}}
explorer: {use: critiqued, critic: critic}
loss:
  policy: {turns: sampled}
  mended: {use: likelihood, turns: written}
