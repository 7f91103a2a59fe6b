extends: grpo
summary: Write code for a bare chart, see it rendered with a comment, and revise. A judge compares the last rendering with the chart.
systems: [RRVF]
family: Images and screens
basis: abstract
departs: >-
  A rule writes the comments unless `env.critic` names a model. The environment's similarity stands beside the judge's grade, which
  a small judge cannot carry alone. There are no web pages. The cold start uses reference code, unless `sft.demonstrations` is 0.
env: draw
env_options: {language: matplotlib, comments: true}
min_turns: 3
models: {judge: {use: local}}
rewards:
  verdict: null
  turn_cost: null
  similarity: {use: signal, name: similarity, weight: 0.5}
  judge:
    use: gate
    when: {use: signal, name: best}
    at_least: 0.01
    weight: 0.5
    then:
      use: judge
      model: judge
      images: 2
      show_reference: false
      criteria: How closely does the assistant's last drawing match the user's image? Images of one name are the same.
