extends: grpo
summary: Retire mastered tasks, put an old success into a group that only fails, and make up for groups with no signal.
systems: [Fathom RAPO]
family: Selection and curricula
basis: paper
departs: Solved means the verdict. `rapo_judged` has its second reward. No second model writes reports.
env: search
curriculum: {use: retiring, mastered: 0.9}
rewards: {verdict: {weight: 0.9}, turn_cost: null}
replay: {use: successes, per_task: 1, pick: newest}
adjust: [{use: informative}]
