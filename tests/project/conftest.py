import json
import shutil
import sys

import pytest

from tests.project.helpers import make_project, run, stages_run
from upturn.project.layout import stage_order


@pytest.fixture
def project(tmp_path, model_folder, monkeypatch):
    """A project that has not been run, as the working folder."""
    folder = make_project(tmp_path / "project", model_folder("llama"))
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("own_parts", None)


@pytest.fixture(scope="session")
def finished(tmp_path_factory, model_folder):
    """One round of four steps, by `upturn run`. Tests that change it take a copy."""
    folder = make_project(tmp_path_factory.mktemp("projects") / "my project", model_folder("llama"))
    result = run(folder, "upturn", "run", "--json")
    assert stages_run(result) == stage_order(1)
    assert json.loads(result.stdout)["rl"] == json.loads((folder / "metrics.json").read_text())["rl"]
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(
        finished, tmp_path / "copy", ignore=shutil.ignore_patterns("mlflow.db", "artifacts", "ui", "tmp")
    )
