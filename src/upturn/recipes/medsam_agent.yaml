extends: grpo
summary: Refine a mask prompt by prompt, seeing each result. Reward the last mask, steady progress and few steps.
systems: [MedSAM-Agent]
family: Images and screens
basis: abstract
departs: >-
  Black and white SVG shapes stand in for a segmentation model's positive and negative prompts, and the agent is shown the mask
  that it is to make, not a scan. Quality is the environment's similarity, and not Dice or IoU. The traces are the script's.
env: draw
env_options: {synthesis: masks, canvas: add, parts: 3}
min_turns: 4
rewards:
  verdict: null
  turn_cost: null
  quality: {use: signal, name: similarity}
  progress: {use: turn_signal, name: improvement, weight: 0.2}
  setbacks: {use: turn_signal, name: gain, at_most: 0.0, weight: 0.5}
  steps: {use: signal, name: drawings, weight: -0.02}
