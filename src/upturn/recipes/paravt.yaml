extends: grpo
summary: Helpers look at stretches of a video. Each task opens with another number of frames, so a look only sometimes pays.
systems: [ParaVT]
family: Images and screens
basis: abstract
departs: >-
  Drawn clips stand in until you set `env.source`. The helpers of a turn run one after another, and the format reward is
  for whole replies, not for single tokens.
env: zoom
env_options: {synthesis: clips, first_frames: [2, 4, 16]}
min_reply_tokens: 48
agent: {use: delegating}
rewards: {format: {weight: 0.3}}
