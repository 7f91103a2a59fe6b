extends: grpo
summary: Train only on the tasks that the policy is unlikely to solve, so that easy ones do not crowd them out.
systems: [SELF]
family: Selection and curricula
basis: abstract
departs: A task is unlikely if at most half of its group succeeds. `evaluation.samples` gives pass@k.
curriculum: {use: by_difficulty, aim: 0.25}
select: [{use: solve_rate, high: 0.5}]
