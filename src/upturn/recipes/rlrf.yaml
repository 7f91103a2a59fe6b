extends: grpo
summary: >-
  A model rates each episode and says why. The policy tries again from that, and prefers the better-rated version.
systems: [RLRF (reflective feedback)]
family: Offline data and preferences
basis: abstract
departs: Every episode is tried again, and the verdict counts beside the rating.
models: {judge: {use: local, max_reply_tokens: 48}}
explorer: {use: critiqued, critic: judge, of: all, retells: all}
rewards:
  rating: {use: judge, model: judge, criteria: "Is it right, well reasoned and brief?"}
loss: {policy: {use: likelihood, track: preference, reduce: episode_sum}}
update: {use: dpo}
