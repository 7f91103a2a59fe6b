import json
import shutil

import pytest

from upturn.errors import InputError
from upturn.project import scaffold
from upturn.project.params import flatten, parse_settings
from upturn.project.scaffold import (
    create_project,
    params_text,
    preset_settings,
    presets,
    template_folder,
    upgrade_project,
)
from upturn.store.yaml import read_yaml


@pytest.mark.parametrize("preset", presets())
def test_every_line_of_a_preset_takes_effect(preset):
    settings = parse_settings(params_text(preset, {}))
    values = flatten(settings.model_dump()) | {"rounds": len(settings.rounds)}
    assert {key: values[key] for key in presets()[preset]} == presets()[preset]


@pytest.mark.parametrize("env", ["sql", "search", "math", "code", "service", "game", "mcp", "zoom", "gui", "draw"])
@pytest.mark.parametrize("preset", ["cpu", "gpu"])
def test_a_presets_settings_are_those_that_its_params_give(preset, env):
    changes = {"env.name": env, "rounds": 2, "rl.loss.kl.weight": 0.1}
    assert preset_settings(preset, changes) == parse_settings(params_text(preset, changes))


def test_the_params_of_this_repository_are_the_cpu_preset():
    assert (template_folder() / "params.yaml").read_text() == params_text("cpu", {})


def test_nothing_is_overwritten_and_nothing_is_made_from_bad_input(tmp_path):
    (tmp_path / "dvc.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"dvc\.yaml is there already"):
        create_project(tmp_path, "cpu", {})
    with pytest.raises(InputError, match="did you mean smoke"):
        create_project(tmp_path / "new", "smoek", {})
    with pytest.raises(InputError, match="no such file"):
        create_project(tmp_path / "new", "cpu", {"env.source": str(tmp_path / "missing.db")})
    assert [path.name for path in tmp_path.iterdir()] == ["dvc.yaml"]


def test_an_upgrade_refreshes_only_what_the_user_has_not_edited(project, tmp_path, monkeypatch):
    newer = shutil.copytree(project, tmp_path / "newer")
    monkeypatch.setattr(scaffold, "template_folder", lambda: newer)
    for name in ("stages/sft.py", "stages/score.py", "stages/added.py", "params.yaml"):
        (newer / name).write_text("# newer\n")
    (project / "stages/score.py").write_text("# mine\n")
    assert upgrade_project(project) == (["stages/added.py", "stages/sft.py"], ["stages/score.py"])
    assert upgrade_project(project) == ([], ["stages/score.py"])
    assert [(project / f"stages/{name}.py").read_text() for name in ("sft", "score")] == ["# newer\n", "# mine\n"]
    assert read_yaml(project / "params.yaml")["format"] == json.loads((project / "upturn.json").read_text())["format"]


def test_a_folder_with_files_where_the_outputs_go_is_refused(tmp_path):
    (tmp_path / "data/sft").mkdir(parents=True)
    with pytest.raises(InputError, match="data/sft is there already"):
        create_project(tmp_path, "cpu", {})


@pytest.mark.parametrize(("content", "message"), [("{", "line 1: this is not JSON"), ("[]", "no upturn format")])
def test_a_damaged_manifest_is_named(tmp_path, content, message):
    (tmp_path / "upturn.json").write_text(content)
    with pytest.raises(InputError, match=message):
        upgrade_project(tmp_path)
