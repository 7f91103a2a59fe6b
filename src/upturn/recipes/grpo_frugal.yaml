extends: grpo
summary: Spend no update on groups whose outcomes agree, and draw fewer of the kinds of task that are solved.
systems: [Tool-calling sensitivity study]
family: Benchmarks and studies
basis: abstract
departs: >-
  Any environment. [Sets](evaluation.md#several-test-sets) vary the prompt, the agent `window` the history, and
  `upturn compare` the seed.
curriculum: {use: weak_tags, floor: 0.05}
select: [{use: mixed_outcomes}]
