extends: grpo
summary: Half of the questions lack a fact. Asking early earns, and inventing it or asking needlessly costs.
systems: [GRIL]
family: Environments
basis: abstract
departs: Any environment, with a value left out of the question.
wrappers: [{use: premise, share: 0.5}]
rewards:
  detected: {use: signal, name: detected, weight: 0.3}
  invented: {use: signal, name: invented, weight: -0.3}
  needless: {use: signal, name: needless, weight: -0.3}
