extends: expert_iteration
summary: >-
  Train a verifier on passing against failing programs, give failed states the one that it likes best, and fine-tune.
systems: [muCode]
family: Offline data and preferences
basis: code
departs: Only passing programs are targets. In evaluation the verifier picks among whole episodes.
env: code
explorer: {use: relabelling}
annotate: {verifier: {use: verifier, loss: pairs}}
