# The paper walks 5 to 9 hops: raise env.hops and episode.max_turns. To keep only what a strong searcher never solves,
# add {use: difficulty, model: NAME, low: 0, high: 0} to synthesis.steps.
extends: grpo
summary: Train on walks over the link graph that name none of their pages and have no shortcut.
systems: [DeepDive]
family: Synthesis
basis: code
departs: >-
  Walks have 2 or 3 hops and not 5 to 9, and rules blur them, not a model. The filter by a strong searcher is the
  [`difficulty`](synthesis.md#difficulty) step, which needs a model.
env: search
env_options: {hops: [2, 3], blurred_share: 1.0}
rewards:
  verdict: {use: gate, when: format, then: verdict}
  format: null
  turn_cost: null
