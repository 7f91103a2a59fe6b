extends: grpo
summary: The first reply must name a box in a shrunken image. It gets that crop, and answers. Only the answer is rewarded.
systems: [MGPO]
family: Images and screens
basis: abstract
departs: The whole image comes back for a box that is not valid, which is a reading. A small model needs the cold start.
env: zoom
env_options: {zoom_by: box, must_zoom: true, max_zooms: 1}
rewards: {format: null, turn_cost: null}
