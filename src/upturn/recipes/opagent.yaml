extends: grpo
summary: Work a site from screenshots. A judge with no reference grades the outcome, and a rule rewards progress.
systems: [OpAgent]
family: Images and screens
basis: abstract
departs: >-
  A local site stands in for live ones, and the teacher's demonstrations for the planning, acting and grounding data.
  One rule, that an action leads to an address not seen before, stands in for the decision tree. The planner, grounder,
  reflector and summariser of its inference are left out. Name a judge that can see as `models.judge`.
env: browser
env_options: {view: screenshot}
models: {judge: {use: local}}
rewards:
  verdict: {use: judge, model: judge, show_reference: false, images: 3}
  progress: {use: turn_signal, name: new_page, weight: 0.02}
  turn_cost: null
