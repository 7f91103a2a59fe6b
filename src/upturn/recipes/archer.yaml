extends: grpo
summary: Fit Q and V of whole replies on a buffer, and train the policy on new replies at its states by Q less V.
systems: [ArCHer]
family: Critics
basis: code
departs: >-
  The critic is the policy's own network, and takes 4 steps on 12 episodes for each of the policy's, after 2 idle RL steps. There
  is no baseline for single tokens.
env: game
credit: {use: immediate}
loss: {policy: {use: likelihood, reduce: turn_sum, length: 32}}
update: {use: off_policy}
