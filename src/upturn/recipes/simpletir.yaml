extends: grpo
summary: A turn with neither code nor an answer ends its episode, which counts in the baseline but is not trained on.
systems: [SimpleTIR]
env: math
agent: {use: until_void}
rewards: {format: null, turn_cost: null}
select: [{use: no_void_turns}]
