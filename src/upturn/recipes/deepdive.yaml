# The paper walks 5 to 9 hops: raise env.hops and episode.max_turns. To keep only what a strong searcher never solves,
# add {use: difficulty, model: NAME, low: 0, high: 0} to synthesis.steps.
extends: grpo
summary: Train on walks over the link graph that name none of their pages and have no shortcut.
systems: [DeepDive]
env: search
env_options: {hops: [2, 3], blurred_share: 1.0}
rewards: {turn_cost: null}
