extends: dapo
summary: Start from episodes that were really played, choose tasks that suit the model, and clip higher.
systems: [Open-AgentRL]
family: Whole pipelines
basis: abstract
departs: Difficulty is the solve rate as training finds it.
env: math
curriculum: {use: by_difficulty, aim: 0.5}
select: []
