extends: grpo
summary: Keep each served call as a step with its ids and reward, and train on those that are ready and sound.
systems: [Claw-R1]
family: Programs and live use
basis: abstract
departs: The pool is Parquet, which `upturn show` reads in place of a live viewer. A score as the advantage is a reading.
explorer: {use: served}
rewards:
  verdict: {use: turn_signal, name: feedback}
  format: null
  turn_cost: null
credit: {use: immediate}
select: [{use: uncut}]
