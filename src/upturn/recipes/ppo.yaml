extends: grpo
summary: Learn a value for every sampled token, and run GAE over them as if the observations were not there.
systems: [PPO]
family: Critics
basis: others
departs: The critic is a second set of the policy's trained weights, with a head.
annotate: {critic: {use: critic}}
credit: {use: token_gae}
adjust: [{use: whiten}]
loss: {policy: {reduce: token}}
update: {mini_batches: 2}
