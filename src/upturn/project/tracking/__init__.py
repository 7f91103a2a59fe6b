"""All use of MLflow: runs, traces, the model registry and its UI."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from upturn.errors import Outage, without_passwords
from upturn.project import layout
from upturn.project.quiet import stop_telemetry

URI_VARIABLE = "MLFLOW_TRACKING_URI"


def tracking_uri() -> str:
    return _anchored(os.environ.get(URI_VARIABLE) or "sqlite:///.upturn/mlflow.db")


def _anchored(uri: str) -> str:
    """A relative file is the original project's, or each checkout would have a registry, and a champion, of its own."""
    return re.sub(r"^sqlite:///(?!/)", lambda found: f"{found[0]}{quote(str(layout.home_folder().parent))}/", uri)


def is_served() -> bool:
    return tracking_uri().startswith(("http", "databricks"))


def mlflow_client() -> Any:
    stop_telemetry()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    import mlflow

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    return mlflow.MlflowClient(tracking_uri(), _anchored(os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri()))


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or layout.project_name()


@contextmanager
def blaming_mlflow() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith(("mlflow", "sqlalchemy", "requests")):
            raise Outage(f"MLflow fails: {without_passwords(error)}") from None
        raise
