extends: grpo
summary: >-
  A critic that sees the reference learns to score turns from pairs of better and worse episodes.
  The policy then prefers the replies that it scores higher.
systems: [SWEET-RL]
family: Critics
basis: code
departs: >-
  The critic learns beside the policy, and has no scores in the first step. How its loss averages over a turn is a
  reading. Pairs are drawn among all replies at a turn, and not from two halves.
explorer: {use: one_turn, roots: 0.34}
annotate: {critic: {use: informed_critic, beta: 0.1}}
credit: {use: critic_scores}
loss: {policy: {use: likelihood, track: preference, reduce: episode_sum}}
update: {use: dpo, of: turn, beta: 0.1, likelihood: 0.01, pairs: 8}
