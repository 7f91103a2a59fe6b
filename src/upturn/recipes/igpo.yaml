extends: grpo
summary: Reward a turn by how much likelier its result makes the right answer.
systems: [IGPO]
family: Turn credit
basis: code
departs: The right answer is the teacher's last call, so any environment with one will do. The verdict stands in for F1.
env: search
rewards: {turn_cost: null}
annotate: {belief: {use: belief_gain, scale: log}}
credit: {use: accumulated, pool: separate}
