extends: grpo
summary: Tools are called concurrently, apart from the trainer, and one interface takes rules, a judge or a verifying tool.
systems: [RLFactory]
family: Scale
basis: abstract
departs: The reward here is a rule; add a `judge` for the others. Episodes go at their own pace with vLLM or `sampler.lockstep=false`.
env: search
rewards: {turn_cost: null}
