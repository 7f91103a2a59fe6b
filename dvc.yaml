# `plan` always runs. It writes one small file for each stage with the settings, code and sources that the stage depends
# on, so a stage runs again only when its own file or its inputs change. A round also has a file with the phases it may reach.
stages:
  plan:
    cmd: python -m flows.stage plan
    always_changed: true
    params:
      - params.yaml:
    outs: [data/plan]

  synthesize:
    cmd: python -m flows.stage synthesize
    deps: [data/plan/synthesize.json]
    outs: [data/tasks]

  sft:
    cmd: python -m flows.stage sft
    deps: [data/plan/sft.json, data/tasks]
    outs: [data/sft]

  rollout:
    foreach: ${rounds}
    do:
      cmd: python -m flows.stage rollout ${key}
      deps: [data/plan/rollout.json, "data/plan/rounds/${key}", data/tasks, data/sft/policy, "data/${item.start}"]
      outs: ["data/rounds/${key}/rollout"]

  score:
    foreach: ${rounds}
    do:
      cmd: python -m flows.stage score ${key}
      deps: [data/plan/score.json, "data/plan/rounds/${key}", "data/rounds/${key}/rollout"]
      outs: ["data/rounds/${key}/score"]

  update:
    foreach: ${rounds}
    do:
      cmd: python -m flows.stage update ${key}
      deps:
        - data/plan/update.json
        - data/plan/rounds/${key}
        - data/tasks
        - data/sft/policy
        - data/${item.start}
        - data/rounds/${key}/rollout
        - data/rounds/${key}/score
      outs: ["data/rounds/${key}/update"]

  evaluate:
    cmd: python -m flows.stage evaluate
    deps: [data/plan/evaluate.json, data/tasks, data/sft, data/rounds]
    outs: [data/evaluation]
    metrics:
      - metrics.json: {cache: false}

plots:
  - data/evaluation/plots/success.csv: {template: bar_horizontal, x: success, y: policy, title: Success on held-out tasks}
  - data/evaluation/plots/rl.csv: {x: step, y: [success, reward, entropy], title: RL steps}
  - data/evaluation/plots/sft.csv: {x: step, y: loss, title: SFT loss}
