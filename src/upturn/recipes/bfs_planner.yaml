extends: grpo
summary: A planner hands subgoals to provers, who see all that is solved so far and solve nothing twice. No weights change.
systems: [BFS-Prover-V2]
family: Several roles
basis: abstract
departs: Arithmetic targets stand in for Lean. An episode's provers work one after the other.
env: math
env_options: {synthesis: targets}
min_reply_tokens: 64
agent: {use: delegating, cache: true}
update: {use: none}
