"""The projects that releases have saved. An archive is never made again: a format that changes needs a migration."""

import json
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.clumsy import step
from tests.project.helpers import run
from tests.released.save import contents, reply
from upturn import __version__
from upturn.loop import Loop
from upturn.project.params import load_settings
from upturn.store.tables import read_tasks

FOLDER = Path(__file__).parent


@pytest.fixture(params=sorted(FOLDER.glob("*.tar.xz")), ids=lambda path: path.name)
def project(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(folder := tmp_path / "shop")
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("mine", None)


def like(found, saved):
    """Without the fields that records have gained since."""
    if isinstance(saved, dict):
        return {key: like(found[key], value) for key, value in saved.items()}
    return [like(*pair) for pair in zip(found, saved, strict=True)] if isinstance(saved, list) else found


def test_this_release_has_one():
    assert (FOLDER / f"{__version__}.tar.xz").is_file()


def test_its_tables_read_as_they_did_and_its_agent_says_the_same(project):
    saved = json.loads((project / "expected.json").read_text())
    assert like(contents(project), saved["contents"]) == saved["contents"]
    assert reply(project) == saved["reply"]


def test_training_goes_on_from_its_checkpoint(project):
    tasks, data = read_tasks(project / "data/tasks/train.parquet"), project / "data"
    with closing(Loop(load_settings(), tasks, data / "tasks/assets", data / "rounds/1/update", data / "sft")) as loop:
        assert loop.step == 2 and loop.ahead.tickets and all(own.state for own in loop.trainer.optimizers.values())
        metrics = step(loop).metrics
    assert metrics["step"] == 3 and metrics["grad_norm"] > 0


@pytest.mark.pipeline
def test_the_commands_open_it_and_it_runs_after_an_upgrade(project):
    for command in (["init"], ["add", "--all"], ["commit", "--message", "As it was saved"]):
        run(project, "git", *command)
    run(project, "upturn", "report")
    run(project, "upturn", "export", "agent")
    run(project, "upturn", "init", ".", "--upgrade")
    run(project, "upturn", "run", "--rounds", "2")
    assert (project / "report.html").is_file() and (project / "agent/agent.json").is_file()
    assert json.loads((project / "metrics.json").read_text())["training"]["steps"] == 4
