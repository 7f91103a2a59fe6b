"""Keeps DVC, Prefect, MLflow and the Hugging Face libraries from contacting their makers."""

import os

NO_CONTACT = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "DVC_STUDIO_OFFLINE": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def stop_telemetry() -> None:
    """Call it before importing the tools. Child processes inherit it."""
    for name, value in NO_CONTACT.items():
        os.environ.setdefault(name, value)
