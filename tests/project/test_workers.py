"""Stages on real Prefect workers. Their deaths are in test_drills.py."""

import json
import shutil
from contextlib import ExitStack, closing
from pathlib import Path
from sqlite3 import connect

import httpx
import psutil
import pytest

import upturn
from tests.project.helpers import make_project, processes_in, run, server_variables, started, wait_for, weights
from upturn.errors import UpturnError
from upturn.processes import alive
from upturn.project.layout import stage_order
from upturn.project.orchestration.workers import claimed_gpus

GROUP = pytest.mark.xdist_group("pipeline")
POOLS = {"workers.pools": dict.fromkeys(("sft", "rollout", "update", "evaluate"), "gpu") | {"score": "cpu"}}


def flow_runs(project):
    with closing(connect(project / ".upturn/prefect/prefect.db", timeout=60)) as database:
        return list(database.execute("SELECT name, state_type, work_queue_id, id FROM flow_run ORDER BY created"))


@GROUP
@pytest.mark.pipeline
@pytest.mark.long
def test_two_workers_on_the_users_server_give_the_weights_of_a_local_run(finished, tmp_path, model_folder):
    project, host = (make_project(tmp_path / name, model_folder("llama"), POOLS) for name in ("pooled", "host"))
    with ExitStack() as stack:
        first = stack.enter_context(started(host, "upturn", "worker", "gpu"))  # Its server stands for the user's.
        wait_for(lambda: "serves the pool" in first.output())
        variables = server_variables(host)
        second = stack.enter_context(started(tmp_path, "upturn", "worker", "cpu", **variables))
        result = run(project, "upturn", "run", "--promote", **variables)
        assert "score@1" in second.output() and "score@1" not in first.output()
    assert weights(project, 1) == weights(finished, 1)
    assert "Version 1 of pooled is not promoted" in result.stderr
    runs = flow_runs(host)
    assert [name for name, *_ in runs] == ["up to evaluate", *stage_order(1)[1:], "contest"]
    assert [name for name, _, queue, _ in runs if not queue] == ["up to evaluate", "synthesize"]
    assert {state for _, state, *_ in runs} == {"COMPLETED"}
    assert not (project / ".upturn/prefect").exists() and processes_in(tmp_path) == []


@GROUP
@pytest.mark.pipeline
@pytest.mark.long
def test_logs_exit_status_and_cancellation_travel(finished, copy):
    broken = "from upturn.errors import InputError\nprint('a line of the log')\nraise InputError('a bad input')\n"
    script = copy / "stages/update.py"
    original = script.read_text()
    with started(copy, "upturn", "worker", "gpu") as worker:
        script.write_text(broken)
        result = run(copy, "upturn", "run", "-S", "workers.pools.update=gpu", status=2)
        assert result.stderr.count("a line of the log") == result.stderr.count("Error: a bad input") == 1

        script.write_text(original + "# Edited, so that it runs again.\n")
        (copy / "hold").touch()
        for in_the_ui in (False, True):
            (copy / "held").unlink(missing_ok=True)
            with started(copy, "upturn", "run") as launcher:
                wait_for(lambda: (copy / "held").exists())
                stage = psutil.Process(int((copy / "held").read_text()))
                if in_the_ui:
                    variables, state = server_variables(copy), {"state": {"type": "CANCELLING"}}
                    url = f"{variables['PREFECT_API_URL']}/flow_runs/{flow_runs(copy)[-2][3]}/set_state"
                    login = tuple(variables["PREFECT_API_AUTH_STRING"].split(":"))
                    assert httpx.post(url, json=state, trust_env=False).status_code == 401
                    httpx.post(url, json=state, auth=login, trust_env=False).raise_for_status()
                else:
                    launcher.terminate()
                assert launcher.wait(120) == 1
            wait_for(lambda stage=stage: not alive(stage), 60)
            assert [row[1] for row in flow_runs(copy)[-2:]] == ["CANCELLED" if in_the_ui else "CRASHED", "CANCELLED"]
        (copy / "hold").unlink()
        assert "update@1: done" in run(copy, "dvc", "repro", "update@1").stderr
        assert worker.output().count("Flow run 'update@1' submitted") == 4 and weights(copy, 1) == weights(finished, 1)
        assert "Traceback" not in worker.output()
    assert processes_in(copy) == []


@GROUP
@pytest.mark.pipeline
@pytest.mark.long
def test_a_worker_with_other_code_is_refused(copy, tmp_path):
    other = shutil.copytree(Path(upturn.__file__).parent, tmp_path / "other/upturn")
    (other / "loop.py").write_text((other / "loop.py").read_text() + "# Another release.\n")
    before = json.loads((copy / "metrics.json").read_text())
    with started(copy, "upturn", "worker", "gpu", "--name", "stale", PYTHONPATH=str(other.parent)):
        result = run(copy, "upturn", "run", "-S", "workers.pools.evaluate=gpu", "-S", "evaluation.tasks=3", status=1)
    assert "worker stale on" in result.stderr and "is refused" in result.stderr
    run(copy, "upturn", "run", "-S", "workers.pools.evaluate=null", "-S", "evaluation.tasks=4")
    assert json.loads((copy / "metrics.json").read_text()) == before


def test_each_worker_gets_gpus_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    with claimed_gpus(1) as first, claimed_gpus(2) as second:
        assert (first, second) == (["4"], ["5", "6"])
        with pytest.raises(UpturnError, match="only 0 are free"), claimed_gpus(1):
            pass
    with claimed_gpus(3) as freed:
        assert freed == ["4", "5", "6"]
