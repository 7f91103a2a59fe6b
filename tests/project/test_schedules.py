"""Schedules that really fire, on the project's own Prefect server."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.project.helpers import make_project, processes_in, run, started, wait_for
from tests.project.test_promotion import WORDS
from tests.servers import webhook
from upturn.errors import InputError
from upturn.project.orchestration.schedules import timetable
from upturn.store.yaml import read_yaml

GROUP = pytest.mark.xdist_group("drills")


def ended_runs(project):
    """In order of their end."""
    query = "SELECT state_name FROM flow_run WHERE deployment_id IS NOT NULL AND end_time IS NOT NULL ORDER BY end_time"
    with closing(sqlite3.connect(project / ".upturn/prefect/prefect.db", timeout=60)) as database:
        return [name for (name,) in database.execute(query)]


def commit(project):
    run(project, "git", "add", "own_parts.py", "params.yaml")
    run(project, "git", "commit", "--message", "Change")


@GROUP
@pytest.mark.pipeline
@pytest.mark.long
def test_a_schedule_trains_then_has_nothing_to_do_until_the_source_changes(tmp_path, model_folder, shop):
    changes = {"env.source": str(shop), "env.queries": 80, "rl.steps_per_round": 1, "promotion.tasks": 2}
    project = make_project(tmp_path / "night shift", model_folder("llama"), changes)
    shop = shop.rename(project / "shop.db")  # Beside the params, and not in git.
    (project / "params.yaml").write_text(
        (project / "params.yaml").read_text().replace(str(tmp_path / "shop.sqlite"), "shop.db")
    )
    checkout = project / ".upturn/schedules/nightly"

    def outcomes():
        return [state for state in ended_runs(project) if state != "Skipped"]

    with started(project, "upturn", "worker"):
        made = run(project, "upturn", "schedule", "create", "nightly", "--cron", "0 2 29 2 *", "-S", "seed=3")
        assert "upturn worker" in made.stdout and "lacks: params.yaml, own_parts.py" in made.stderr
        commit(project)
        (project / "params.yaml").write_text((project / "params.yaml").read_text().replace("tasks: 4", "tasks: 5"))
        run(project, "upturn", "schedule", "create", "nightly", "--every", "10s", "-S", "seed=3")
        wait_for(lambda: len(outcomes()) >= 2, 900)
        assert outcomes()[:2] == ["Completed", "NothingToDo"] and "Skipped" in ended_runs(project)
        first = (checkout / "dvc.lock").read_text()
        with closing(sqlite3.connect(shop)) as connection, connection:
            connection.execute("UPDATE item SET price = price + 1")
        wait_for(lambda: outcomes().count("Completed") == 2 or "Failed" in outcomes(), 900)
        (listed,) = json.loads(run(project, "upturn", "schedule", "list", "--json").stdout)
        assert "Removed" in run(project, "upturn", "schedule", "remove", "nightly").stdout
        assert "no schedule nightly" in run(project, "upturn", "schedule", "remove", "nightly", status=2).stderr
    assert (listed["every_seconds"], listed["cron"], len(listed["workers"])) == (10, None, 1) and listed["next"]
    assert sum("is not promoted" in (entry["message"] or "") for entry in listed["runs"]) == 2
    params = read_yaml(checkout / "params.yaml")
    assert (params["seed"], params["evaluation"]["tasks"]) == (3, 4) and (checkout / "dvc.lock").read_text() != first
    assert not (project / "data/tasks").exists() and not (project / "dvc.lock").exists()
    versions = json.loads(run(project, "upturn", "versions", "--json").stdout)
    head = run(project, "git", "rev-parse", "HEAD").stdout.strip()
    assert [version["tags"]["git.commit"] for version in versions] == [head, head]
    assert processes_in(project) == []


@GROUP
@pytest.mark.pipeline
@pytest.mark.long
def test_going_on_from_the_champion_with_overrides_and_a_webhook(tmp_path, model_folder):
    commit(project := make_project(tmp_path / "words", model_folder("llama"), WORDS))
    checkout = project / ".upturn/schedules/more"

    def start(*options):
        before = len(ended_runs(project))
        run(project, "upturn", "schedule", "start", "more", *options)
        return wait_for(lambda: ended_runs(project)[before:], 900)[0]

    with webhook() as (url, told), started(project, "upturn", "worker", UPTURN_WEBHOOK_URL=url) as worker:
        run(project, "upturn", "schedule", "create", "more", "--mode", "continue", "--rounds", "1")
        assert start("-S", "rl.group_sise=2") == "Failed"
        assert start("-S", "episode.max_tokens=9", "-S", "sft.demonstrations=0") == "Failed"
        assert start() == "Completed"  # There is no champion yet.
        first = (checkout / "data/rounds/1/update/policy/model.safetensors").read_bytes()
        assert [start(), start()] == ["Completed", "NothingToDo"]
        assert "secret-path" not in worker.output()
    assert [event["event"] for event in told] == ["failed", "failed", "promoted"]
    assert "group_size" in told[0]["message"] and "rollout@1: episode.max_tokens is 9" in told[1]["message"]
    assert json.loads(run(checkout, "upturn", "versions", "--json").stdout)[0]["champion"]
    assert (checkout / "data/sft/policy/model.safetensors").read_bytes() == first
    assert read_yaml(checkout / "params.yaml")["sft"]["demonstrations"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("0 2 * *", None, None), "five fields"),
        (("0 2 * * *", None, "Mars/Olympus"), "--timezone is"),
        (("0 2 * * *", "1h", None), "not both"),
        ((None, "1s", None), "from 10s"),
        ((None, "daily", None), "such as 30m"),
        ((None, "1h", "UTC"), "goes with --cron"),
    ],
)
def test_a_bad_timetable_is_named(options, message):
    with pytest.raises(InputError, match=message):
        timetable(*options)
