extends: grpo
summary: Try again after a critique. Compare the attempts of one round, and prefer a mended attempt to the first.
systems: [Feedback-guided regeneration]
family: Trees and other explorers
basis: abstract
departs: >-
  The critique is in the system prompt, and not in the reasoning. There are two rounds, and the second signal is DPO.
models: {critic: {use: local, max_reply_tokens: 48}}
explorer: {use: critiqued, critic: critic, trains_hinted: true}
loss:
  policy: {turns: sampled}
  rounds: {use: likelihood, track: preference, reduce: episode_sum, weight: 0.5}
update: {use: dpo, between: kinds}
