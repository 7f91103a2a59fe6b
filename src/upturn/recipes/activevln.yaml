extends: grpo
summary: End an episode at twice the length of the reference, and count it as a failure.
systems: [ActiveVLN]
family: Selection and curricula
basis: code
departs: The reference is the environment's teacher, and its length is in turns.
min_turns: 8
horizon: {use: reference_length, multiple: 2.0}
