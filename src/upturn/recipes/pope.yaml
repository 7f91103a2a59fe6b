extends: grpo
summary: Where a group only fails, play another that starts with the beginning of a solution.
systems: [POPE]
family: Trees and other explorers
basis: abstract
departs: The solution is the teacher's. The shortest beginning that helps is sought each time, and not once for a task.
explorer: {use: guided}
