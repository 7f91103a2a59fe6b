extends: grpo
summary: Count the rewards of single turns only in episodes that hand something in.
systems: [G-RA]
family: Rewards
basis: others
departs: The threshold and the sizes of the rewards are readings. It runs on `sql` and `code`, which have the signal `submitted`.
rewards:
  turn_cost: null
  steps:
    use: gate
    when: {use: signal, name: submitted}
    then: {use: tool_turns}
    weight: 0.05
  repeats: {use: repeat_cost, weight: 0.1}  # Or saying the same again would earn.
