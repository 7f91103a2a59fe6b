extends: grpo
summary: Breed tables of transitions between manners, which condition a frozen model's prompts. No weights change.
systems: [EvoEmo]
family: Several roles
basis: abstract
departs: A service desk stands in for its negotiations. A generation is a step.
env: service
library: {use: evolved}
update: {use: none}
