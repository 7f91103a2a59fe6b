extends: grpo
summary: Clone demonstrations, then learn from success alone, with old pages dropped from the context.
systems: [WebAgent-R1]
family: Whole pipelines
basis: abstract
departs: Linked pages stand in for the browser. Evaluation's `by_turns` has the growing limits.
pending: A browser.
env: search
env_options: {tools: [search, read]}
agent: {use: window, turns: 2}
rewards: {format: null, turn_cost: null}
