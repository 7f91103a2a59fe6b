# The paper's GRPO runs. Its main table uses PPO with a value critic. Passages are observations, so they carry no loss.
extends: grpo
summary: Search, then answer, with exact match as the only reward (Jin et al., 2025).
systems: [Search-R1]
env: search
env_options: {tools: [search]}
rewards: {format: null, turn_cost: null}
loss: {policy: {reduce: token}, kl: {weight: 0.001}}
