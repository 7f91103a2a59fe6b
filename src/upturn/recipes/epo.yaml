extends: grpo
summary: Reward entropy, and charge for leaving a band around what each turn has had so far.
systems: [EPO]
family: Losses
basis: code
departs: >-
  The released charge is a constant, which has no gradient. This one grows with the distance from the band, and holds for every
  turn. Set `rl.loss.band.steps` to the length of your run, over which it fades.
env: game
loss:
  entropy: {use: entropy, weight: 0.001}
  band: {use: entropy_band, weight: 0.001, low: 0.0, high: 2.0}
