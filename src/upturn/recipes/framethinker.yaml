extends: grpo
summary: Start from a few frames of a video and fetch more. A right answer earns more if it follows such a fetch.
systems: [FrameThinker]
family: Images and screens
basis: abstract
departs: Drawn clips stand in until you set `env.source`. There is one action for frames, and its bonus is a reading.
env: zoom
env_options: {synthesis: clips}
rewards:
  fetched: {use: gate, when: verdict, then: {use: signal, name: zoomed}, weight: 0.2}
