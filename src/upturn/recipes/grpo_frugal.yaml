# The study's other half is evaluation: `evaluation.sets` with other instructions, and `upturn compare` over seeds.
extends: grpo
summary: Spend no update on groups whose outcomes agree, and draw fewer of the kinds of task that are solved.
systems: [Tool-calling sensitivity study]
curriculum: {use: weak_tags, floor: 0.05}
select: [{use: mixed_outcomes}]
