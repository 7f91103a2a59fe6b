extends: grpo
summary: Play each episode's end again until it turns out the other way, and compare beginnings and ends apart.
systems: [BranPO]
family: Trees and other explorers
basis: code
departs: Correct is the verdict, and not a reward of 0.8. An episode with no contrast has its last turn for a tail.
explorer: {use: contrasting_tails}
credit: {use: prefix_and_tail}
