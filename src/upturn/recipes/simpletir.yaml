extends: grpo
summary: A turn with neither code nor an answer ends its episode, which counts in the baseline but is not trained on.
systems: [SimpleTIR]
family: Selection and curricula
basis: code
departs: >-
  Any malformed call makes a turn void. The episode's stop is recorded as `turn_limit`. Set `sft.demonstrations` to 0
  for no cold start.
env: math
agent: {use: until_void}
rewards: {format: null, turn_cost: null}
select: [{use: no_void_turns}]
