extends: grpo
summary: A model writes a rubric for each task, and an episode earns only if a verifier finds every item met.
systems: [RIFL]
family: Rewards
basis: abstract
departs: >-
  The writer and the verifier are models that you name. `rubric_judge` fine-tunes one for both, on a stronger model's
  rubrics and grades in place of experts'.
models: {judge: {use: local, max_reply_tokens: 64}}
rewards:
  verdict: null
  turn_cost: null
  rubric: {use: rubric, model: judge, all_or_nothing: true}
