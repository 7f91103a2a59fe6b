extends: grpo
summary: >-
  A lead hands parts of a search to helpers with the same weights and contexts of their own. All share the reward.
systems: [WideSeek-R1]
family: Several roles
basis: abstract
departs: An episode's helpers work one after the other, beside those of other episodes.
env: search
min_reply_tokens: 64
agent: {use: delegating}
rewards: {turn_cost: null}
