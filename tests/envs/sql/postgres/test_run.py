"""The whole pipeline on a server with 200 tables."""

import json

import pytest

from tests.envs.sql.company import HIDDEN_NAMES, LISTS, SECRET, files_with
from tests.project.helpers import make_project, run, stages_run
from upturn.project.layout import stage_order

pytestmark = [pytest.mark.pipeline, pytest.mark.xdist_group("postgres")]
SHORT = {"sft.demonstrations": 2, "rl.steps_per_round": 1, "episode.max_turns": 2, "evaluation.tasks": 2}


def test_a_run_stores_no_password_and_nothing_that_is_excluded(server, tmp_path, model_folder):
    changes = {"env.source": server.url(), **{f"env.{key}": names for key, names in LISTS.items()}, **SHORT}
    folder = make_project(tmp_path / "project", model_folder("llama"), changes)
    with_password = server.url().replace("@", f":{server.password}@")
    refused = run(folder, "upturn", "run", "-S", f"env.source={with_password}", status=2)
    result = run(folder, "upturn", "run")
    assert stages_run(result) == stage_order(1) and json.loads((folder / "metrics.json").read_text())["rl"]["tasks"]
    printed = refused.stdout + refused.stderr + result.stdout + result.stderr
    assert "PGPASSWORD" in refused.stderr and server.password not in printed and SECRET not in printed
    assert {"params.yaml", ".upturn/mlflow.db"} <= set(files_with(folder, server.url()))
    assert files_with(folder, server.password, f"{SECRET}1", f"{SECRET} 1") == []
    assert "sft/demonstrations/turns.parquet" in files_with(folder / "data", "team_id")
    assert [name for name in files_with(folder / "data", *HIDDEN_NAMES) if not name.startswith("plan/")] == []
