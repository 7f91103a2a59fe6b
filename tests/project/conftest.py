import sys

import pytest

from tests.project.helpers import make_project


@pytest.fixture
def project(tmp_path, model_folder, monkeypatch):
    """A project that has not been run, as the working folder."""
    folder = make_project(tmp_path / "project", model_folder("llama"))
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("own_parts", None)
