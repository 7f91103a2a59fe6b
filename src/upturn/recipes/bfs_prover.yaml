extends: expert_iteration
summary: >-
  Search best first, fine-tune on the steps of middling surprise, and at a plateau start afresh from all that was found.
systems: [BFS-Prover-V2]
family: Offline data and preferences
basis: abstract
departs: The search is at the level of turns, and arithmetic targets stand in for Lean. `bfs_planner` has its planner.
env: math
env_options: {synthesis: targets}
explorer: {use: best_first}
replay: {use: archive}
select: [{use: middling_turns}]
phases:
  - until: {window: 5, entropy_share: null}
  - {steps: 4, reset: [weights, optimizer], explorer: {use: nothing}, replay: {draw: 48}}
