extends: grpo
summary: Gate judged quality on correctness and thrift on both, and compare only the episodes that differ most.
systems: [ChatShopBuddy]
family: Rewards
basis: abstract
departs: A shop's desk in place of its benchmark. The thresholds, and the choice of every second rank, are readings.
env: service
models: {judge: {use: local}}
rewards:
  turn_cost: null
  quality:
    use: gate
    when: verdict
    then: &quality {use: judge, model: judge, criteria: Was it clear and helpful to the customer?}
    weight: 0.5
  thrift:
    use: gate
    when: {use: gate, when: verdict, then: *quality}
    at_least: 0.3
    then: {use: tool_turns}
    weight: -0.02
select: [{use: contrasting, keep: 0.5}]
