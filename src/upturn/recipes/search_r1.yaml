extends: grpo
summary: Search, then answer, with exact match as the only reward (Jin et al., 2025).
systems: [Search-R1]
family: Environments
basis: code
departs: Any corpus. This is its GRPO variant. The prompt does not ask for `<think>`, though a reply may have it.
env: search
env_options: {tools: [search]}
rewards: {format: null, turn_cost: null}
loss: {policy: {reduce: token}, kl: {weight: 0.001}}
