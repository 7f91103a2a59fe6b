import json
import re
from contextlib import nullcontext
from xml.etree import ElementTree

import pytest

from tests.project.helpers import make_project, mlflow_runs, processes_in, run, started, wait_for
from upturn.cli.studies import describe_study
from upturn.errors import InputError
from upturn.project.params import changed_text, parse_settings
from upturn.project.scaffold import params_text
from upturn.project.study import conduct
from upturn.project.study.design import Design, parse_grid
from upturn.project.study.workshop import Result

RATES = {"rl.learning_rate": [0.00045, 0.0009, 0.0018]}


class Shop:
    """Only dapo learns, and best at the highest rate. On test tasks, the lowest would look best."""

    warm_up = 0  # Of the cold start's 10 seconds.

    def __init__(self):
        self.asked = []

    def settings(self, changes):
        return parse_settings(changed_text(params_text("cpu", {}), changes))

    key = settings

    def tokens_of_a_step(self, changes):
        return 100

    def result(self, label, changes):
        self.asked += [changes] * (not label.endswith("trial"))
        rate = RATES["rl.learning_rate"].index(changes.get("rl.learning_rate", 0.0009))
        gain = 20 * (1 + rate if changes["evaluation.split"] == "validation" else 4 - rate)

        def outcomes(solved):
            return {str(n): {"success": float(n < solved), "family": str(n), "tags": []} for n in range(200)}

        after = outcomes(80 + changes["seed"] + gain * (changes["rl.recipe"] == "dapo"))
        work = changes.get("sft.demonstrations", 128) * changes.get("sft.epochs", 1) / 128
        seconds = {"sft": self.warm_up + (10 - self.warm_up) * work, "rl": 90}
        return Result({"sft": outcomes(80), "rl": after}, 5, 4300, seconds, 1000, "sampled_tokens", label)


@pytest.fixture
def conducted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text(params_text("cpu", {}))
    shop = Shop()
    monkeypatch.setattr(conduct, "workshop", lambda *_: nullcontext(shop))
    monkeypatch.setattr(conduct, "publish_study", lambda *_: None)
    return lambda design: (conduct.conduct(design, tmp_path / "study"), shop.asked)


def test_every_row_is_tuned_alike_on_validation_tasks_and_has_the_same_budget(conducted):
    table, asked = conducted(Design(["grpo", "dapo"], 2, tuned=RATES))
    rows = {row["name"]: row for row in table["rows"]}
    assert list(rows) == ["grpo", "dapo", "shuffled_rewards", "rejection_sampling", "more_sft"]
    assert [own["evaluation.split"] for own in asked] == (["validation"] * 3 + ["test"] * 2) * 5
    assert {own["rl.sampled_tokens"] for own in asked[:20]} == {42 * 100}
    assert rows["dapo"]["params"] == {"rl.learning_rate": 0.0018} and rows["dapo"]["by_seed"] == [0.6, 0.605]
    assert rows["dapo"]["vs_first"]["low"] > 0 > rows["grpo"]["vs_start"]["low"] and table["comparisons"] == 9
    assert re.search(r"dapo .* better .*-o-.* better", describe_study(table))


@pytest.mark.parametrize(("warm_up", "length"), [(0, (128 * 10 // 2, 2)), (5, (round(128 * 19 / 3), 3))])
def test_more_sft_gets_the_time_of_the_cold_start_and_of_rl(conducted, monkeypatch, warm_up, length):
    monkeypatch.setattr(Shop, "warm_up", warm_up)
    longer = conducted(Design(["grpo"], 1, tuned=RATES))[1][-4:-1]
    assert [own["sft.learning_rate"] for own in longer] == [0.0025, 0.005, 0.01]
    assert {(own["sft.demonstrations"], own["sft.epochs"]) for own in longer} == {length}


def test_a_study_that_tunes_nothing_needs_no_validation_tasks(conducted, monkeypatch):
    splits, result = {}, Shop.result

    def noted(shop, label, changes):
        splits[label] = changes["evaluation.split"]
        return result(shop, label, changes)

    monkeypatch.setattr(Shop, "result", noted)
    conducted(Design(["grpo"], 1))
    assert "more_sft trial" in splits and set(splits.values()) == {"test"}


def test_varied_values_are_rows_and_stay_text_in_the_plot(conducted, tmp_path):
    table, _ = conducted(Design(["grpo"], 1, 9, varied={"model.revision": ["<b>&", "v2"]}, controls=False))
    names = [row["name"] for row in table["rows"]]
    assert names == ["grpo model.revision=<b>&", "grpo model.revision=v2"]
    assert set(names) < {node.text for node in ElementTree.parse(tmp_path / "study/study.svg").iter()}
    assert "tasks, but not seeds" in describe_study(table)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Design(["grpo", "dappo"]), "dappo: .*dapo"),
        (lambda: Design(["grpo", "grpo"]), "grpo is in the study twice"),
        (lambda: Design(["grpo"], tuned={"rl.group_size": [4, 0]}), "grpo: .*group_size"),
        (lambda: Design(["grpo"], common={"seed": 1}), "seed is set by the study"),
        (lambda: Design(["grpo"], varied=RATES, tuned=RATES), "more than one of"),
        (lambda: Design(["grpo"], varied={key: range(1000) for key in "abcd"}), "the limit is 1000"),
        (lambda: parse_grid("--tune", ["rl.learning_rate=0.1"]), "several values"),
        (lambda: parse_grid("--vary", ["rl.group_size"]), "several values"),
    ],
)
def test_a_bad_design_is_refused_before_any_run(conducted, monkeypatch, make, message):
    monkeypatch.delattr(Shop, "result")
    with pytest.raises(InputError, match=message):
        conducted(make())


@pytest.mark.pipeline
@pytest.mark.long
def test_a_study_shares_stages_goes_on_after_a_kill_and_leaves_the_project_alone(model_folder, tmp_path):
    project = make_project(tmp_path / "project", model_folder(), {"sft.demonstrations": 2, "episode.max_turns": 2})
    (project / "own.yaml").write_text("extends: grpo\ncredit: {use: centred}\n")  # Like own_parts.py, not committed.
    params, log = (project / "params.yaml").read_text(), project / ".upturn/studies/recipes/.upturn/dvc.log"
    command = ["study", "grpo", "own.yaml", "--seeds", "1", "--tokens", "1500", "--no-controls"]
    with started(project, "upturn", *command) as study:
        wait_for(lambda: "own seed 0" in study.output() and "Running stage 'update@1'" in log.read_text())
        study.kill()
    wait_for(lambda: not processes_in(project))
    (first,) = (project / "studies/recipes/runs").iterdir()
    written = first.stat().st_mtime_ns
    table = json.loads(run(project, "upturn", *command, "--json").stdout)

    assert first.stat().st_mtime_ns == written and "Running stage 'sft'" not in log.read_text()
    assert len(list(log.with_name("played").iterdir())) == 2  # The base model and the one cold start.
    for row in table["rows"]:
        assert 1500 <= row["tokens"] < 1500 + 2 * 3 * 2 * 90 and row["steps"] > 1 and not row["ended_early"]
        assert row["experiments"][0] in run(project, "dvc", "exp", "list").stdout
    assert (project / "params.yaml").read_text() == params and not (project / "data/sft").exists()
    client, runs = mlflow_runs(project)
    (parent,) = (own.info for own in runs if own.info.run_name == "study recipes")
    children = {own.info.run_name for own in runs if own.data.tags.get("mlflow.parentRunId") == parent.run_id}
    assert children == {"grpo seed 0 test", "own seed 0 test"} and not client.search_registered_models()
    assert {file.path for file in client.list_artifacts(parent.run_id)} == {"study.json", "study.svg"}

    run(project, "git", "add", "own.yaml", "own_parts.py")
    run(project, "dvc", "exp", "apply", table["rows"][1]["experiments"][0])
    assert json.loads((project / "metrics.json").read_text())["rl"]["success"] == table["rows"][1]["success"]
    assert (project / "data/rounds/1/update/policy").is_dir()
