extends: grpo
summary: Spend no update on groups whose outcomes agree, and draw fewer of the kinds of task that are solved.
systems: [Tool-calling sensitivity study]
family: Benchmarks and studies
basis: abstract
departs: Any environment. [Sets](evaluation.md#several-test-sets) vary the prompt, and `upturn compare` the seed.
pending: Other ways to keep the history.
curriculum: {use: weak_tags, floor: 0.05}
select: [{use: mixed_outcomes}]
