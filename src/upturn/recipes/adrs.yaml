extends: grpo
summary: Score the tokens again with skills in view, and add that to their advantages as far as it tracks the rewards.
systems: [ADRS]
family: Distillation
basis: code
departs: >-
  The gate comes after whitening, which would cancel it. Skills are lessons from earlier episodes. It acts at all steps.
library: {use: lessons, reader: teacher}
annotate:
  teacher: {use: teacher, hints: [library]}
adjust: [{use: teacher_scores}]
