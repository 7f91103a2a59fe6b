"""A worker that shares nothing but Prefect and a DVC remote, which is a real S3 server."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.project.helpers import BIN, can_unshare, make_project, run, server_variables, started, wait_for, weights
from upturn.belongings import Belongings, mirrored
from upturn.errors import InputError, Outage
from upturn.processes import HOST, child, free_port
from upturn.project.check import _check_this_machine
from upturn.project.errands import OUTSIDE, _project_files
from upturn.project.layout import STAGES
from upturn.project.plan import stage_plan
from upturn.project.transit import Transit, public, remote_named
from upturn.recipes import environment_of
from upturn.settings import Settings

RCLONE = shutil.which("rclone", path=os.pathsep.join([str(BIN.parent / "rclone/bin"), os.environ["PATH"]]))
KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret", "AWS_EC2_METADATA_DISABLED": "true"}


def serves_s3():
    return RCLONE and b"S3" in subprocess.run([RCLONE, "serve", "--help"], capture_output=True).stdout.upper()


@contextmanager
def s3_server(folder):
    def answers():
        with suppress(OSError), socket.create_connection((HOST, port)):
            return True

    (folder / "bucket").mkdir(parents=True)
    port, keys = free_port(), f"{KEYS['AWS_ACCESS_KEY_ID']},{KEYS['AWS_SECRET_ACCESS_KEY']}"
    command = [RCLONE, "serve", "s3", str(folder), "--addr", f"{HOST}:{port}", "--auth-key", keys, "--config", ""]
    with child(command, os.environ, subprocess.DEVNULL):
        wait_for(answers, 60)
        yield f"http://{HOST}:{port}"


@pytest.mark.xdist_group("pipeline")
@pytest.mark.pipeline
@pytest.mark.long
@pytest.mark.skipif(not (serves_s3() and can_unshare()), reason="it needs user namespaces, and rclone 1.65 or later")
def test_a_worker_that_cannot_see_the_project_gives_the_weights_of_a_local_run(finished, tmp_path, model_folder):
    changes = {"workers.pools": dict.fromkeys(STAGES, "far"), "workers.remote": "store"}
    project, host = (make_project(tmp_path / name, model_folder("llama"), changes) for name in ("near", "host"))
    (recipe := project / "private/own.yaml").parent.mkdir()
    recipe.write_text("extends: grpo")  # Named by an absolute path, which the worker lacks.
    (project / ".env").write_text("KEY=hush")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with ExitStack() as stack:
        url = stack.enter_context(s3_server(tmp_path / "s3"))
        with (project / ".dvc/config").open("a") as config:
            config.write(f"""['remote "store"']\n    url = s3://bucket/runs\n    endpointurl = {url}\n""")
        keeper = stack.enter_context(started(host, "upturn", "worker", "other"))  # Its server stands for the user's.
        wait_for(lambda: "serves the pool" in keeper.output())
        variables = server_variables(host) | KEYS | {"no_proxy": HOST}
        hidden = ["--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', project]
        own = {"XDG_CACHE_HOME": str(elsewhere)}
        stack.enter_context(
            started(elsewhere, shutil.which("unshare"), *hidden, "upturn", "worker", "far", **variables, **own)
        )
        result = run(project, "upturn", "run", "--promote", "-S", f"rl.recipe={recipe}", **variables)
    assert weights(project, 1) == weights(finished, 1)
    assert (project / "metrics.json").read_text() == (finished / "metrics.json").read_text()
    assert "Version 1 of near is not promoted" in result.stderr and any((project / ".upturn/notes").glob("update@1-*"))
    assert any(elsewhere.glob("upturn/workers/*/project/params.yaml")) and any((tmp_path / "s3/bucket/runs").iterdir())
    assert not any(file.read_bytes() == b"KEY=hush" for file in (tmp_path / "s3").rglob("*") if file.is_file())
    assert KEYS["AWS_SECRET_ACCESS_KEY"].encode() not in (host / ".upturn/prefect/prefect.db").read_bytes()


def test_the_remote_is_found_and_its_keys_stay_here(project):
    with pytest.raises(InputError, match="dvc remote add"):
        remote_named("store")
    (project / ".dvc/config.local").write_text(
        """['remote "store"']\nurl = s3://bucket\nsecret_access_key = hush\n['remote "disk"']\nurl = ../../disk\n"""
        """['remote "web"']\nurl = https://me:hush@localhost/files\n"""
    )
    assert remote_named("store")["secret_access_key"] == "hush" and public(remote_named("store")) == {
        "name": "store",
        "url": "s3://bucket",
    }
    assert remote_named("disk") == {"name": "disk", "url": str(project.with_name("disk"))}
    with pytest.raises(InputError, match="password in its url") as refusal:
        remote_named("web")
    assert "hush" not in str(refusal.value)


def test_a_parcel_arrives_whole_and_its_sources_stay_as_they_were(project, tmp_path, monkeypatch):
    monkeypatch.setattr("upturn.project.transit.PAUSES", [0])
    transit, own = Transit({"name": "disk", "url": str(tmp_path / "disk")}, tmp_path / "transit"), Path("a b/ü.sh")
    own.parent.mkdir()
    own.write_text("x")
    own.chmod(0o755)
    with transit.received(transit.send({}, {file: file for file in (own, Path(".dvcignore"))})) as parcel:
        assert parcel[own].read_text() == "x" and os.access(parcel[own], os.X_OK) and Path(".dvcignore") in parcel
    assert own.stat().st_mode & 0o777 == 0o755 and own.stat().st_nlink == 1
    with pytest.raises(Outage, match=r"workers\.remote"), transit.received("0" * 32 + ".dir"):
        pass


def test_an_untracked_hidden_file_in_a_named_folder_stays_here(project):
    Path("agent").mkdir()
    for name in (".env", "prompt.txt"):
        Path("agent", name).write_text("x")
    settings = Settings.read({"env": {"name": "program", "code": ["agent"]}})
    sent = _project_files(settings, Belongings.of(settings, "sft"))
    assert Path("agent/prompt.txt") in sent and Path("agent/.env") not in sent


def test_test_sets_are_planned_alike_when_their_files_have_moved_to_a_worker(project, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text(f'{{"question": "{name}", "answer": "2"}}')
    sets = {"flaky": {"wrappers": ["unreliable"]}, "other": {"source": str(tmp_path / "b.jsonl")}}
    settings = Settings.read(
        {"env": {"name": "math", "source": str(tmp_path / "a.jsonl")}, "evaluation": {"sets": sets}}
    )
    planned, belongings = stage_plan(settings, "evaluate"), Belongings.of(settings, "evaluate")
    for file in set(belongings.files):
        mirrored(file, OUTSIDE).parent.mkdir(parents=True, exist_ok=True)
        file.rename(mirrored(file, OUTSIDE))
    there = belongings.settled(settings, OUTSIDE)
    assert stage_plan(there, "evaluate") == planned
    assert there.evaluation.sets["flaky"] == sets["flaky"]  # With a source of its own, it would play training's file.
    Path(there.evaluation.sets["other"]["source"]).write_text('{"question": "c", "answer": "2"}')
    assert stage_plan(there, "evaluate") != planned


def test_tasks_from_commits_are_not_made_on_a_worker_that_gets_no_history(project):
    (project / ".dvc/config.local").write_text("""['remote "disk"']\nurl = ../../disk\n""")

    def check(stage):
        env = {"name": "code", "mode": "repository", "source": ".", "conversations": "talks.jsonl"}
        settings = Settings.read({"env": env, "workers": {"remote": "disk", "pools": {stage: "far"}}})
        _check_this_machine(settings, environment_of(settings))

    check("update")
    with pytest.raises(InputError, match=r"workers\.pools\.synthesize is set, but .* commits"):
        check("synthesize")
