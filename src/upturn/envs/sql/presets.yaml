smoke:
  env.databases: 40
  env.queries: 240
gpu:
  env.shown_rows: 10
  env.teacher_tries: 0.5
