import socket

from upturn.project.params import load_settings
from upturn.project.stage import run_plan
from upturn.project.tracking.publishing import publish


def test_an_mlflow_outage_only_warns(project, monkeypatch, capsys):
    run_plan()
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))  # Ours, and not listening.
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        publish(load_settings(), "plan")
    assert "not published to MLflow" in capsys.readouterr().err
