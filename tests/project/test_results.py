"""What a finished run gives: its record in MLflow, comparisons, the report, and space to free."""

import json
import re
from contextlib import ExitStack

import httpx
import pytest

from tests.project.helpers import mlflow_runs, processes_in, run, stages_run, started, wait_for, weights
from tests.servers import chat_reply, serving, webhook
from upturn.store.yaml import read_yaml

pytestmark = [pytest.mark.pipeline, pytest.mark.xdist_group("pipeline")]
KEY = "sk-planted-0123456789"


def test_mlflow_has_curves_traces_datasets_and_the_policy_with_its_lineage(finished):
    client, (only,) = mlflow_runs(finished)
    names = (
        "success reward reward_std reward/verdict entropy sampler_kl clip_share grad_norm informative_share stop/done"
    )
    assert {f"train_rl/{name}" for name in names.split()} <= only.data.metrics.keys()
    for phase in ("sampling", "training"):
        speeds = client.get_metric_history(only.info.run_id, f"speed/{phase}_tokens_per_second")
        assert [point.step for point in speeds if point.value > 0] == [1, 2, 3, 4]
    assert sorted(entry.dataset.name for entry in only.inputs.dataset_inputs) == ["test", "train", "validation"]
    traces = client.search_traces(locations=[only.info.experiment_id], run_id=only.info.run_id)
    assert {trace.info.tags["policy"] for trace in traces} == {"sft", "rl", "step 1"}
    assert all("turn 1" in [span.name for span in trace.data.spans] for trace in traces)
    (version,) = client.search_model_versions("name = 'my-project'")
    (recorded,) = read_yaml(finished / "dvc.lock")["stages"]["update@1"]["outs"]
    assert version.tags["dvc.data/rounds/1/update"] == recorded["md5"] and version.run_id == only.info.run_id
    assert version.tags["git.commit"] == run(finished, "git", "rev-parse", "HEAD").stdout.strip()


def test_the_report_holds_every_episode_of_a_small_run(finished, tmp_path):
    run(finished / "data", "upturn", "report", "--output", tmp_path / "a page.html")
    rows = json.loads(re.search(r'application/json">(.*?)</script>', (tmp_path / "a page.html").read_text())[1])
    assert len({row["id"] for row in rows}) == 3 * 4 + 4 * 6
    assert all(row["turns"][0]["advantage"] is not None for row in rows if row["source"].startswith("step"))
    assert "belongs to the pipeline" in run(finished, "upturn", "report", "--output", "params.yaml", status=2).stderr


def test_the_ui_serves_both_tools_on_loopback_and_leaves_nothing(copy):
    with started(copy, "upturn", "ui") as ui:
        wait_for(lambda: "Prefect:" in ui.output() or ui.poll() is not None)
        urls = re.findall(r"http://127\.0\.0\.1:\d+", ui.output())
        assert [httpx.get(url, follow_redirects=True, trust_env=False).status_code for url in urls] == [200, 200]
        listening = [c.laddr.ip for p in processes_in(copy) for c in p.net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
    assert ui.returncode == 0 and processes_in(copy) == []


@pytest.mark.long
def test_comparing_folders_runs_and_seeds_and_freeing_space(finished, copy):
    run(copy, "upturn", "run")
    run(copy, "upturn", "run", "--rounds", "2", "-S", "rl.steps_per_round=2")
    by_folder = json.loads(run(copy.parent, "upturn", "compare", finished, "copy", "--json").stdout)
    assert by_folder["params"] == {"rl.steps_per_round": {"a": ["4"], "b": ["2"]}, "rounds": {"a": ["1"], "b": ["2"]}}
    assert by_folder["low"] < by_folder["delta"] == 0 < by_folder["high"] and by_folder["tasks"] == 4

    kept = weights(copy, 2)
    planned = json.loads(run(copy, "upturn", "gc", "--dry-run", "--json").stdout)
    assert planned["rounds"] == [1] and weights(copy, 1)
    next((copy / "data/rounds/1/update").rglob("*.safetensors")).unlink()  # As a gc that is killed leaves it.
    assert stages_run(run(copy, "dvc", "repro")) == ["plan"] and weights(copy, 1)
    old = weights(copy, 1)
    freed = json.loads(run(copy, "upturn", "gc", "--json").stdout)
    assert freed["rounds"] == [1] and planned["freed_bytes"] > len(old)
    assert not any(file.read_bytes() == old for file in copy.glob(".dvc/cache/files/md5/*/*"))
    assert not [*(copy / "data/rounds/1").rglob("*.safetensors")] and weights(copy, 2) == kept
    assert stages_run(run(copy, "dvc", "repro")) == ["plan"]
    assert "`upturn gc` has freed" in run(copy, "upturn", "run", "--rounds", "1", status=2).stderr

    run(copy, "upturn", "run", "--rounds", "2", "-S", "seed=1")
    runs = {
        (r.data.params["rounds"], r.data.params["seed"]): r.info
        for r in mlflow_runs(copy)[1]
        if r.info.status == "FINISHED"
    }
    a, b = runs["1", "0"].run_name, runs["2", "0"].run_id[:8]
    assert json.loads(run(copy, "upturn", "compare", a, b, "--json").stdout)["params"] == by_folder["params"]
    printed = run(copy, "upturn", "compare", a, b, "--seeds").stdout
    assert "seed: 0 -> 0 | 1" in printed and "over tasks and seeds" in printed
    assert "no project or evaluated run" in run(copy, "upturn", "compare", a, "nope", status=2).stderr


def test_a_health_stop_ends_later_rounds_and_is_reported(copy):
    silent = ["rl.rewards={even: null, format: null}", "health.window=1", "health.no_signal=stop"]
    with webhook() as (url, told):
        options = [word for change in silent for word in ("-S", change)]
        result = run(copy, "upturn", "run", "--rounds", "2", *options, UPTURN_WEBHOOK_URL=url)
    training = json.loads((copy / "metrics.json").read_text())["training"]
    assert (training["steps"], training["policy_step"], training["stopped"]) == (1, 0, "no_signal")
    assert "raise sft.demonstrations" in result.stdout and [event["event"] for event in told] == ["stopped"]
    assert "health.no_signal" in mlflow_runs(copy)[1][0].data.tags


@pytest.mark.long
def test_endpoints_in_every_stage_leave_no_key_and_a_rerun_is_free(copy):
    references = {
        t["question"]: t["reference"]
        for t in json.loads(
            run(copy, "upturn", "tasks", "-S", "env.databases=12", "-S", "env.queries=48", "--json").stdout
        )
    }
    asked = []

    def answer(path, body, headers):
        asked.append(headers["Authorization"])
        system, question = (message["content"] for message in body["messages"][:2])
        if system.startswith("Reword"):
            return chat_reply(f"{question} Thanks.")
        if system.startswith("Grade"):
            return chat_reply(f"{KEY}\nSCORE: {len(question) % 10}")
        return chat_reply(KEY, [("submit", {"sql": references[question.removesuffix(" Thanks.")]})])

    with ExitStack() as stack:
        url = stack.enter_context(serving(answer))
        changes = [
            f"models.big={{use: endpoint, url: '{url}/v1', model: m, key_env: BIG_KEY}}",
            "synthesis.steps=[{use: paraphrase, model: big}]",
            "sft.teacher=big",
            "rl.rewards.judge={use: judge, model: big}",
            "evaluation.baselines=[big]",
            "rl.steps_per_round=2",
        ]
        result = run(copy, "upturn", "run", *(word for change in changes for word in ("-S", change)), BIG_KEY=KEY)
    metrics, trained = json.loads((copy / "metrics.json").read_text()), weights(copy, 1)
    assert metrics["baseline_big"]["success"] == 1 and metrics["rl_vs_baseline_big"]["delta"] == -1
    figures = mlflow_runs(copy)[1][0].data.metrics
    assert (figures["models/big/requests"], figures["models/big/input_tokens"]) == (len(asked), 7 * len(asked))
    assert set(asked) == {f"Bearer {KEY}"} and KEY not in result.stdout + result.stderr
    assert not [path for path in copy.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert KEY not in run(copy, "upturn", "show", "data", "--limit", "0", "--json").stdout  # Parquet is compressed.
    run(copy, "dvc", "repro", "--force", BIG_KEY=KEY)  # The endpoint is gone.
    assert weights(copy, 1) == trained
