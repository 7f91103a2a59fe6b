extends: grpo
summary: Tell each group one way to interact, so that only like behaviour is compared, and add an entropy bonus.
systems: [ARC]
family: Episode credit
basis: abstract
departs: >-
  The strategy is drawn at random for each group, and is not in the cold start. Words to the user share the one channel
  with the calls.
env: service
explorer:
  use: one_strategy
  strategies: ["", Act at once., Ask if anything is unclear., Confirm before you act.]
loss: {entropy: {use: entropy, weight: 0.001}}
