extends: grpo
summary: Decorated tools and rewards run asynchronously, and each episode leases a stateful environment from a pool.
systems: [AgentFly]
family: Scale
basis: abstract
departs: Here the leased environment is a Python interpreter. `episode.warm` and `ray.environments` size the pool.
env: math
wrappers: [{use: notebook}]
rewards: {turn_cost: null}
