extends: rapo
summary: A judge labels each call useful or redundant, which costs a success and earns a failure a little.
systems: [Fathom RAPO]
family: Selection and curricula
basis: paper
departs: Searches and reads of pages are counted together.
models: {judge: {use: local}}
rewards:
  verdict: {use: useful_calls, model: judge}
