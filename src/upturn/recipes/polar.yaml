extends: agent_lightning
summary: Treat the program as opaque, chain its calls by their prefixes, and train on all of their tokens alike.
systems: [Polar]
family: Programs and live use
basis: code
departs: A reply that the program has changed starts a branch, so no token is trained in another context than its own. The mean over tokens is a reading. Programs run beside the gateway, and start with their episode.
staleness: 1
loss: {policy: {reduce: token}}
