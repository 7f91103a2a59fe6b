"""The whole pipeline under the real DVC, Prefect and MLflow."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import sysconfig
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.project.helpers import (
    BIN,
    environment,
    make_project,
    mlflow_runs,
    processes_in,
    run,
    run_stages,
    stages_run,
    weights,
)
from tests.test_docs import example
from upturn.project.layout import stage_order

pytestmark = [pytest.mark.pipeline, pytest.mark.xdist_group("pipeline")]


def test_a_run_leaves_its_files_and_no_process(finished):
    metrics = json.loads((finished / "metrics.json").read_text())
    assert all({"success", "low", "high", "tasks"} <= metrics[name].keys() for name in ("base", "sft", "rl"))
    assert {"delta", "low", "high"} <= metrics["rl_vs_sft"].keys()
    assert all((finished / f"data/tasks/{split}.parquet").exists() for split in ("train", "validation", "test"))
    assert weights(finished, 1) != (finished / "data/sft/policy/adapter_model.safetensors").read_bytes()
    assert processes_in(finished) == []
    assert run(finished, "git", "status", "--short").stdout.split()[1::2] == [
        "dvc.lock",
        "metrics.json",
        "own_parts.py",
    ]
    assert "rl_vs_sft" in run(finished, "dvc", "metrics", "show", "--json").stdout
    assert len(json.loads(run(finished, "dvc", "plots", "show", "--json").stdout)["data"]) == 3
    shutil.rmtree(finished / "dvc_plots", ignore_errors=True)


def test_every_stage_was_a_prefect_flow_run(finished):
    with closing(sqlite3.connect(finished / ".upturn/prefect/prefect.db")) as database:
        runs = dict(database.execute("SELECT name, state_type FROM flow_run"))
    assert runs == dict.fromkeys(["up to evaluate", *stage_order(1)[1:]], "COMPLETED")


def test_a_second_run_only_plans_and_publishes_the_cached_stages_once(copy):
    assert stages_run(run(copy, "dvc", "repro")) == ["plan"]
    assert [stages_run(run(copy, "upturn", "run")) for _ in range(2)] == [["plan"], ["plan"]]
    client, (only,) = mlflow_runs(copy)
    assert (only.info.status, only.data.params["rl.steps_per_round"]) == ("FINISHED", "4")
    assert only.data.metrics["rl/high"] == json.loads((copy / "metrics.json").read_text())["rl"]["high"]
    for name, steps in (("train_rl/reward", 4), ("train_sft/loss", 8)):
        assert [point.step for point in client.get_metric_history(only.info.run_id, name)] == [*range(1, steps + 1)]


def test_rounds_are_only_a_boundary_and_bare_dvc_does_it_all(finished, copy):
    changed = run(copy, "dvc", "exp", "run", "-S", "rl.steps_per_round=2")
    assert stages_run(changed) == ["plan", "update@1", "evaluate"]
    assert weights(copy, 1) != weights(finished, 1)
    with (copy / "params.yaml").open("a") as params:
        params.write('  "2": {start: rounds/1/update}\n')
    assert stages_run(run(copy, "dvc", "repro")) == ["plan", "rollout@2", "score@2", "update@2", "evaluate"]
    assert weights(copy, 2) == weights(finished, 1)
    assert sorted(found.data.params["rounds"] for found in mlflow_runs(copy)[1]) == ["1", "2"]


def test_a_reward_weight_reruns_from_the_scoring(copy):
    result = run(copy, "upturn", "run", "score", "-S", "rl.rewards.even.weight=0.5")
    assert stages_run(result) == ["plan", "score@1"]
    assert "weight: 0.5" in (copy / "params.yaml").read_text()


def test_a_clone_pulls_and_reruns_nothing(copy, tmp_path):
    run(copy, "dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    run(copy, "dvc", "push")
    run(copy, "git", "add", "--all")
    run(copy, "git", "commit", "--message", "Train")
    run(tmp_path, "git", "clone", copy, "clone")
    run(tmp_path / "clone", "dvc", "pull")
    assert stages_run(run(tmp_path / "clone", "dvc", "repro")) == ["plan"]
    assert weights(tmp_path / "clone", 1) == weights(copy, 1)


def test_bad_input_stops_both_commands_before_any_output_is_lost(copy):
    def state():
        files = [copy / "params.yaml", copy / "metrics.json", *(copy / "data").rglob("*.parquet")]
        return {file: file.read_bytes() for file in files}

    before = state()
    for change, message in (("rl.group_sise=4", "did you mean group_size"), ("env.databases=1", "too few tasks")):
        result = run(copy, "upturn", "run", "-S", change, status=2)
        assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert state() == before
    (copy / "params.yaml").write_text((copy / "params.yaml").read_text().replace("databases: 12", "databases: 1"))
    assert "too few tasks" in run(copy, "dvc", "repro", status=255).stderr
    assert state().keys() == before.keys()


def test_bad_input_that_only_a_stage_can_find_is_exit_2_too(copy):
    result = run(copy, "upturn", "run", "-S", "episode.max_tokens=9", "-S", "sft.demonstrations=0", status=2)
    assert result.stderr.count("every opening prompt already fills") == 1 and "Traceback" not in result.stderr
    assert processes_in(copy) == []


def test_ask_and_show(finished):
    asked = json.loads(run(finished / "data", "upturn", "ask", "How many?", "--about", "db0001", "--json").stdout)
    assert asked["opening"][-1]["content"] == "How many?" and asked["turns"] and asked["success"] is None
    assert "name one with --about" in run(finished, "upturn", "ask", "How many?", status=2).stderr
    shown = json.loads(run(finished, "upturn", "show", "data/rounds/1", "--limit", "0", "--json").stdout)
    assert [episode["id"].split("/")[0] for episode in shown] == [str(step) for step in (1, 2, 3, 4) for _ in range(6)]
    assert "<submit>SELECT" in run(finished, "upturn", "show", "data/sft", "--successes").stdout


def test_the_exported_model_gives_the_same_replies_in_plain_transformers(finished, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from upturn.store.tables import read_groups

    run(finished, "upturn", "export", tmp_path / "model")
    assert "not an empty folder" in run(finished, "upturn", "export", tmp_path / "model", status=2).stderr
    assert not (tmp_path / "model/adapter_config.json").exists()
    model, tokenizer = (kind.from_pretrained(tmp_path / "model") for kind in (AutoModelForCausalLM, AutoTokenizer))
    agent = json.loads((tmp_path / "model/agent.json").read_text())
    assert [tool["function"]["name"] for tool in agent["tools"]] == ["schema", "query", "submit"]
    for group in read_groups(finished / "data/evaluation/rl"):
        messages = [
            {"role": "system", "content": agent["system_prompt"]},
            {"role": "user", "content": group.task.question},
        ]
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        turn = group.episodes[0].turns[0]
        assert tuple(model.generate(**inputs)[0].tolist()) == turn.prompt_ids + turn.sampled_ids
    exec(example("formats.md", "pipeline(").replace("DIR", str(tmp_path / "model")), {"print": (said := []).append})
    assert said[0]["role"] == "assistant"


def start_until(folder, command, pattern):
    """Start a command, and return as soon as a work folder holds a file that matches."""
    process = subprocess.Popen(command, cwd=folder, env=environment(), start_new_session=True)
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline and process.poll() is None:
        try:
            if any((folder / ".upturn/work").glob(pattern)):
                return process
        except FileNotFoundError:
            pass
        time.sleep(0.005)
    process.kill()
    pytest.fail(f"never saw {pattern}")


@pytest.mark.long
def test_killed_in_every_stage_a_run_ends_with_the_same_weights(finished, tmp_path, model_folder):
    folder = make_project(tmp_path / "killed", model_folder("llama"))
    for pattern, output in {
        "synthesize-*/output": "tasks",
        "sft-*/scratch/trainer/checkpoint-2/complete": "sft",
        "rollout@1-*/output": "rounds/1/rollout",
        "score@1-*/output": "rounds/1/score",
        "update@1-*/output/steps/2": "rounds/1/update",
        "evaluate-*/output/base": "evaluation",
    }.items():
        process = start_until(folder, [BIN / "dvc", "repro"], pattern)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        assert not (folder / "data" / output).exists()
    run(folder, "dvc", "repro")
    assert weights(folder, 1) == weights(finished, 1)
    assert _outputs(folder) == _outputs(finished)


def _whole_and_cut(tmp_path, model_folder, monkeypatch, changes):
    """The last checkpoints of one round of four steps, and of two rounds of two that were killed once."""
    whole = make_project(tmp_path / "whole", model_folder("llama"), changes)
    cut = make_project(tmp_path / "cut", model_folder("llama"), changes | {"rl.steps_per_round": 2, "rounds": 2})
    monkeypatch.chdir(whole)
    monkeypatch.syspath_prepend(whole)
    run_stages()
    sys.modules.pop("own_parts")
    process = start_until(cut, [BIN / "dvc", "repro", "update@2"], "update@2-*/output/steps/3")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    run(cut, "dvc", "repro", "update@2")
    return [whole / "data/rounds/1/update", cut / "data/rounds/2/update"]


@pytest.mark.long
def test_a_critic_a_curriculum_and_a_baseline_outlive_a_kill_and_a_rounds_end(tmp_path, model_folder, monkeypatch):
    changes = {"rl.recipe": "ppo", "rl.loss.band": {"use": "entropy_band", "high": 1.0}, "rl.replay.use": "successes"}
    ends = _whole_and_cut(tmp_path, model_folder, monkeypatch, changes)
    first, second = ({f.relative_to(e): f.read_bytes() for f in e.glob("p*/**/*") if f.is_file()} for e in ends)
    assert first == second and Path("parts/annotate.critic/heads/weights.safetensors") in first


@pytest.mark.long
def test_a_tree_a_library_phases_and_adapters_outlive_a_kill_and_a_rounds_end(tmp_path, model_folder, monkeypatch):
    later = {"rewards": {"even": {"weight": -1.0}}, "reset": ["reference"], "loss": {"kl": {"weight": 0.1}}}
    changes = {"rl.recipe": "planner_executor", "rl.explorer.use": "random_tree", "rl.library.use": "lessons"}
    changes |= {"rl.phases": [{"steps": 2}, later], "episode.max_tokens": 4000}
    ends = _whole_and_cut(tmp_path, model_folder, monkeypatch, changes)
    files = ({f.relative_to(e): f.read_bytes() for f in e.rglob("*") if f.is_file()} for e in ends)
    first, second = ({name: data for name, data in own.items() if name.parts[0] != "steps"} for own in files)
    assert first == second and Path("roles/planner/adapter_model.safetensors") in first
    assert b"this failed" in first[Path("checkpoint.json")] and Path("reference.safetensors") in first

    phases = json.dumps([{"steps": 2}, later | {"rate_factor": 0.5}])
    assert stages_run(run(tmp_path / "cut", "upturn", "run", "rollout@2", "-S", f"rl.phases={phases}")) == [
        "plan",
        "rollout@2",
    ]


def _outputs(folder):
    return {path.relative_to(folder): path.read_bytes() for path in (folder / "data").rglob("*") if path.is_file()}


@pytest.mark.long
def test_the_stage_that_a_dead_dvc_left_is_ended_by_the_next_run(copy):
    dvc = start_until(copy, [BIN / "dvc", "exp", "run", "-S", "evaluation.tasks=3"], "evaluate-*/output")
    left = psutil.Process(dvc.pid).children(recursive=True)
    left[-1].suspend()  # So that it cannot end by itself.
    dvc.kill()
    dvc.wait()
    assert processes_in(copy)
    assert stages_run(run(copy, "upturn", "run")) == ["plan", "evaluate"]
    assert processes_in(copy) == []


@pytest.mark.long
def test_after_a_power_cut_nothing_is_trained_again(finished, copy):
    (copy / "dvc.lock").write_bytes((finished / "dvc.lock").read_bytes()[:4096])
    (copy / ".dvc/tmp").mkdir()
    (copy / ".dvc/tmp/rwlock").touch()
    result = run(copy, "upturn", "gc")
    assert "dvc.lock is cut short" in result.stderr and "cache is left as it is" in result.stdout
    assert set(stages_run(run(copy, "upturn", "run"))) <= {"plan", "evaluate"}
    assert not (copy / ".upturn/dvc.lock").exists()
    assert (copy / "dvc.lock").read_text() == (finished / "dvc.lock").read_text()


@pytest.mark.long
def test_a_terminated_launcher_leaves_no_process(copy):
    launcher = start_until(copy, [BIN / "upturn", "run", "-S", "evaluation.tasks=3"], "evaluate-*/output")
    launcher.terminate()
    assert launcher.wait() == 1
    assert processes_in(copy) == []


def test_the_wheel_holds_all_that_a_project_needs(tmp_path, model_folder):
    """The wheel is installed by itself, and borrows its dependencies from this environment."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "a venv"], check=True)
    python, root = tmp_path / "a venv/bin/python", Path(__file__).parents[2]
    install = ["install", "--no-deps", "--no-index", "--quiet"]
    run(tmp_path, "pip", "wheel", "--no-deps", "--no-index", "--no-build-isolation", "--quiet", root)
    run(tmp_path, "pip", "--python", python, *install, *tmp_path.glob("upturn-*.whl"))
    (packages,) = (tmp_path / "a venv").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    upturn = tmp_path / "a venv/bin/upturn"
    run(tmp_path, upturn, "init", "a project", "--preset", "smoke", "--model", model_folder("llama"))
    assert stages_run(run(tmp_path / "a project", upturn, "run", "synthesize")) == ["plan", "synthesize"]
    assert str(packages) in run(tmp_path, python, "-c", "import upturn; print(upturn.__file__)").stdout
