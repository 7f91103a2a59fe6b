extends: grpo
summary: >-
  Keep tools apart from the environment, train only on the policy's tokens, and swap estimators freely, on multi-hop
  search.
systems: [Agent-R1]
family: Whole pipelines
basis: abstract
departs: That is the loop itself. `rl.credit` swaps the estimator.
env: search
