extends: grpo
summary: Clone demonstrations, then learn from success alone, with old pages dropped from the context.
systems: [WebAgent-R1]
family: Whole pipelines
basis: abstract
departs: >-
  A small local shop stands in for WebArena's sites, unless you bring your own. Evaluation's `by_turns` has the growing
  limits.
env: browser
agent: {use: window, turns: 2}
rewards: {format: null, turn_cost: null}
