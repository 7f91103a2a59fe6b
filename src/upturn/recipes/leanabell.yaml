# In place of Lean, the checker is one of arithmetic. Only sampled tokens are ever trained on, so its words are masked.
extends: grpo
summary: Have a candidate checked, read the checker's complaint and try again. An answer that checks is rewarded.
systems: [Leanabell-Prover-V2]
env: math
env_options: {synthesis: targets}
rewards: {turn_cost: null}
