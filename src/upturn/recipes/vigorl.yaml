extends: grpo
summary: Zoom in around a point. A right answer earns more if it follows such a look.
systems: [ViGoRL]
family: Images and screens
basis: abstract
departs: Only the zooms cite coordinates, and not every step of reasoning. The cold start is a script's, with no tree search.
env: zoom
env_options: {zoom_by: point}
rewards:
  grounded: {use: gate, when: verdict, then: {use: signal, name: zoomed}, weight: 0.5}
