import socket

from upturn.project.params import load_settings
from upturn.project.stage import run_plan
from upturn.project.tracking import tracking_uri
from upturn.project.tracking.publishing import publish


def test_an_mlflow_outage_only_warns(project, monkeypatch, capsys):
    run_plan()
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))  # Ours, and not listening.
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        publish(load_settings(), "plan")
    assert "not published to MLflow" in (printed := capsys.readouterr().err) and "secret" not in printed


def test_a_relative_store_is_the_original_projects_in_a_checkout_too(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///own.db")
    (checkout := project / ".upturn/schedules/nightly").mkdir(parents=True)
    monkeypatch.chdir(checkout)
    assert tracking_uri() == f"sqlite:///{project}/own.db"
