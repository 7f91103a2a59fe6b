extends: grpo
summary: Sample more groups than needed and keep those of widest spread. A right answer earns more for using tools.
systems: [PyVision-RL]
family: Selection and curricula
basis: code
departs: Whole groups are ranked. Each program starts afresh from the image, and videos have no Python.
env: zoom
env_options: {zoom_by: null, python: true}
min_reply_tokens: 48
rewards:
  turn_cost: null
  tools: {use: gate, when: verdict, then: tool_turns, weight: 0.1}
credit: {use: centred}
select: [{use: uncut}, {use: reward_spread, keep: 1.0, above: 0.0, refill_attempts: 4}]
