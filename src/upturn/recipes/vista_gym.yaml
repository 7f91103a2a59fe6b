extends: grpo
summary: Train on several kinds of visual question behind one loop, each with tools for a closer look.
systems: [VISTA-Gym]
family: Images and screens
basis: abstract
departs: Two drawn sets stand in until you set `env.mix`. The tools crop and fetch frames, and no model parses charts.
env: mixture
env_options:
  mix:
    boards: {name: zoom, zoom_by: box, grid: 100, count: 12}
    clips: {name: zoom, synthesis: clips, count: 12}
