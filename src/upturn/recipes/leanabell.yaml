extends: grpo
summary: Have a candidate checked, read the checker's complaint and try again. An answer that checks is rewarded.
systems: [Leanabell-Prover-V2]
family: Environments
basis: abstract
departs: A checker of arithmetic, in place of Lean.
env: math
env_options: {synthesis: targets}
rewards: {turn_cost: null}
