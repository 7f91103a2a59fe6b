extends: grpo
summary: Give more of an episode's advantage to the turns of which the policy was sure.
systems: [AEM]
family: Turn credit
basis: others
annotate: {entropies: {use: entropies}}
adjust: [{use: confidence, strength: 1.0}]
