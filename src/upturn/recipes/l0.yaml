# Each of the `episode.concurrency` episodes has a sandboxed interpreter of its own.
extends: grpo
summary: Act by writing Python cells in which the tools are functions, for a reward on the final answer alone.
systems: [L0]
family: Environments
basis: abstract
departs: Any environment. `ray.environments` spreads the interpreters over machines.
env: search
wrappers: [{use: notebook}]
rewards: {format: null, turn_cost: null}
