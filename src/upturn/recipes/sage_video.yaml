extends: grpo
summary: Answer at once from sampled frames, or inspect the video over several turns. A judge grades the answer.
systems: [SAGE (video)]
family: Images and screens
basis: abstract
departs: >-
  Drawn clips stand in until you set `env.source`, and a script for the strong model until you set `sft.teacher`. The one
  tool fetches frames.
env: zoom
env_options: {synthesis: clips, first_frames: [4, 16]}
models: {judge: {use: local}}
rewards:
  verdict: {weight: 0.5}
  judge: {use: judge, model: judge, weight: 0.5}
