"""Copies the stages' results into one MLflow run. Cached stages are included, and doing it twice changes nothing."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from upturn.errors import without_passwords
from upturn.evaluation.results import Outcomes, outcomes_of
from upturn.hashing import digest, file_digest
from upturn.project import layout
from upturn.project.locks import locked
from upturn.project.params import flatten
from upturn.project.plan import plan_file
from upturn.project.tracking import experiment_name, is_served, mlflow_client
from upturn.project.tracking.figures import points
from upturn.project.tracking.registry import Registry
from upturn.project.tracking.traces import log_traces
from upturn.records import SPLITS
from upturn.settings import Settings
from upturn.store.files import REPORT, REPORT_FORMAT, read_report
from upturn.store.schemas import EPISODES
from upturn.store.tables import each_group

KEY_TAG, COMPLETE_TAG, FAILURE_TAG = "upturn.fingerprint", "upturn.complete", "upturn.failure"
OUTCOMES = "outcomes.json"
MAX_VALUE_CHARS = 5000


@dataclass(frozen=True)
class Published:
    run_id: str
    version: Any  # In the model registry. None until the policy is evaluated.


def publish(settings: Settings, last_stage: str = "evaluate", failure: str | None = None) -> None:
    """The results are on disk already, so an outage only warns."""
    with only_warning("not published to MLflow; the next `upturn run` tries again"):
        publish_or_fail(settings, last_stage, failure)


@contextmanager
def only_warning(message: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(f"Warning: {message}: {without_passwords(error)}", file=sys.stderr)


def publish_or_fail(
    settings: Settings, last_stage: str = "evaluate", failure: str | None = None, *, registering: bool = True
) -> Published:
    """Publish the stages up to `last_stage`. `failure` says why the next one did not finish."""
    client, params = mlflow_client(), params_of(settings)
    from mlflow.entities import Metric, Param

    with locked(layout.home_folder() / "mlflow.lock", None):  # Searching and then creating is not atomic.
        run = _run(client, settings, digest(params, [read_report(plan_file(stage)) for stage in layout.STAGES]))
        run_id, version = run.info.run_id, None
        # MLflow takes a point with the same time, step and value for the same point.
        found = points(len(settings.rounds), last_stage)
        metrics = [Metric(legal_name(name), value, run.info.start_time, step) for name, value, step in found]
        client.log_batch(run_id, metrics=metrics, params=[Param(key, value) for key, value in params.items()])
        client.log_artifact(run_id, str(layout.PARAMS))
        if last_stage != "plan":
            client.log_inputs(run_id, datasets=_datasets())
        if last_stage == "evaluate":
            if COMPLETE_TAG not in run.data.tags:
                _publish_evaluation(client, run.info, len(settings.rounds))
            version = Registry(settings).register(run.info) if registering else None
        if failure:
            client.set_tag(run_id, FAILURE_TAG, failure[:MAX_VALUE_CHARS])
        elif FAILURE_TAG in run.data.tags:
            client.delete_tag(run_id, FAILURE_TAG)
        client.set_terminated(run_id, "FAILED" if failure else "FINISHED")
    return Published(run_id, version)


def params_of(settings: Settings) -> dict[str, str]:
    """With the recipe's parts resolved. Where stages run and what is promoted changes no result, and is left out."""
    plans = {stage: read_report(plan_file(stage)) for stage in ("synthesize", "update")}
    values = settings.model_dump(exclude={"workers", "promotion"})
    values |= {"rounds": len(settings.rounds), "parts": plans["update"]["parts"]}
    values["model"]["resolved_revision"] = plans["update"]["model"]["revision"]
    values["hashes"] = {"sources": digest(plans["synthesize"]["sources"]), "code": plans["update"]["code"]}
    return {legal_name(key): str(value)[:MAX_VALUE_CHARS] for key, value in flatten(values).items()}


def evaluated_outcomes() -> dict[str, Outcomes]:
    tables = sorted(layout.EVALUATION.glob(f"*/{EPISODES.name}.parquet"))
    return {table.parent.name: outcomes_of(each_group(table.parent)) for table in tables}


def experiment_id(client: Any) -> str:
    if existing := client.get_experiment_by_name(experiment_name()):
        return str(existing.experiment_id)
    artifacts = None if is_served() else (layout.home_folder() / "artifacts").as_uri()
    kind = {"mlflow.experimentKind": "custom_model_development"}  # So that the UI opens on runs, not on traces.
    return str(client.create_experiment(experiment_name(), artifacts, kind))


def _run(client: Any, settings: Settings, key: str) -> Any:
    experiment = experiment_id(client)
    found = client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}'", max_results=1)
    name = f"{key[:6]}-{settings.env['name']}-{settings.rl.recipe}-seed{settings.seed}"  # The UI cuts the end off.
    return found[0] if found else client.create_run(experiment, tags={KEY_TAG: key}, run_name=name)


def _datasets() -> list[Any]:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    counts, inputs = read_report(layout.TASKS / REPORT)["tasks"], []
    for split in SPLITS:
        path = layout.tasks_file(split)
        source, profile = json.dumps({"uri": path.as_posix()}), json.dumps({"num_rows": counts[split]})
        dataset = Dataset(split, file_digest(path), "local", source, profile=profile)
        inputs.append(DatasetInput(dataset, [InputTag("mlflow.data.context", split)]))
    return inputs


def _publish_evaluation(client: Any, run: Any, rounds: int) -> None:
    client.log_artifact(run.run_id, str(layout.METRICS))
    client.log_dict(run.run_id, {"format": REPORT_FORMAT, "policies": evaluated_outcomes()}, OUTCOMES)
    training = read_report(layout.METRICS)["training"]
    for finding in training["findings"]:
        client.set_tag(run.run_id, f"health.{finding['check']}", f"After step {finding['step']}: {finding['message']}")
    log_traces(client, run, rounds)
    client.set_tag(run.run_id, COMPLETE_TAG, "true")


def legal_name(name: str) -> str:
    return re.sub(r"[^\w\-./]", "_", name)[:250]
