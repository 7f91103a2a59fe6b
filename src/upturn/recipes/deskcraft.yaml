extends: grpo
summary: Work an app for a user who answers questions, changes the goal midway, and objects to a wrong result.
systems: [DeskCraft]
family: Images and screens
basis: abstract
departs: >-
  The simulator's routes of a few moves stand in for long work in creative software, and the user is a script. For written
  feedback, add the wrapper `feedback` with a model.
env: gui
env_options: {interruptions: 0.5}
wrappers: [{use: premise, share: 0.3}, {use: retry, attempts: 2, message: That is not what I asked for. I undid it.}]
min_turns: 8
