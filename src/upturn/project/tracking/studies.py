"""In MLflow, a study is a run that has its runs as children. They are not registered as models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from upturn.project.tracking import mlflow_client
from upturn.project.tracking.publishing import experiment_id, legal_name, only_warning, publish_or_fail
from upturn.settings import Settings

STUDY_TAG = "upturn.study"


def publish_run(settings: Settings, study: str, label: str) -> None:
    with only_warning(f"{label} is not published to MLflow"):
        client = mlflow_client()
        parent, run = _parent(client, study), publish_or_fail(settings, registering=False).run_id
        client.set_tag(run, "mlflow.parentRunId", parent)
        client.update_run(run, name=label)


def publish_study(table: Mapping[str, Any], files: Sequence[Path]) -> None:
    with only_warning("the table is not published to MLflow; the same command tries again"):
        client = mlflow_client()
        parent = _parent(client, table["name"])
        for row in table["rows"]:
            client.log_metric(parent, legal_name(f"success/{row['name']}"), row["success"])
        for file in files:
            client.log_artifact(parent, str(file))
        client.set_terminated(parent)


def _parent(client: Any, study: str) -> str:
    found = client.search_runs([experiment := experiment_id(client)], f"tags.`{STUDY_TAG}` = '{study}'", max_results=1)
    run = found[0] if found else client.create_run(experiment, tags={STUDY_TAG: study}, run_name=f"study {study}")
    return str(run.info.run_id)
