extends: grpo
summary: A critic that sees the reference learns to score turns from pairs of better and worse episodes.
systems: [SWEET-RL]
family: Critics
basis: code
departs: >-
  The critic learns beside the policy, which follows its scores by the clipped gradient. It has none in the first step. How its loss
  averages over a turn is a reading.
pending: DPO on several replies ranked at each turn.
annotate: {critic: {use: informed_critic, beta: 0.1}}
credit: {use: critic_scores}
