extends: ui_s1
summary: >-
  On recorded episodes, a teacher sees the next result. Distil only where the policy is wrong and the teacher is right.
systems: [GHD]
family: Distillation
basis: abstract
departs: >-
  The simulator stands in for logged screens. The teacher is right if it would write the recorded reply token for token.
env: gui
annotate:
  teacher: {use: teacher, hints: [next_result], corrections_only: true}
loss:
  teacher: {use: divergence, alpha: 1.0, reduce: token}
