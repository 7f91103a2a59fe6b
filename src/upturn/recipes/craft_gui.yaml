extends: grpo
summary: Go from easy tasks to hard ones, with a judge's grade beside the rules' checks.
systems: [CRAFT-GUI]
family: Selection and curricula
basis: abstract
departs: >-
  The simulator stands in for a phone. Difficulty is the solve rate as training finds it. Set `rl.curriculum.steps` to
  the length of your run.
env: gui
models: {judge: {use: local}}
curriculum: {use: by_difficulty, aim: 0.8, final_aim: 0.2, steps: 42}
rewards:
  judge: {use: judge, model: judge, weight: 0.3, images: 2}
