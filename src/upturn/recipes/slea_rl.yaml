extends: gigpo
summary: Show the lessons and warnings that were drawn from like observations, and credit turns by their state.
systems: [SLEA-RL]
family: Context and memory
basis: code
departs: There is one level of lessons, ranked by advantage. They quote the turn until you set `rl.library.writer`.
env: game
library: {use: step_lessons}
credit: {normalise: mean, similarity: 0.85}
