"""One Prefect server for a whole run: the user's own, or one that lives on loopback for as long as the run."""

import base64
import os
import secrets
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException

from upturn.errors import UpturnError
from upturn.project.layout import private_folder
from upturn.project.processes import child

API_URL = "PREFECT_API_URL"
HOST = "127.0.0.1"
START_SECONDS = 180


@contextmanager
def prefect_server() -> Iterator[dict[str, str]]:
    """Yields the environment variables that point clients at it."""
    if os.environ.get(API_URL):
        yield {}
        return
    home = private_folder() / "prefect"
    home.mkdir(exist_ok=True)
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    password = f"upturn:{secrets.token_hex(16)}"  # Other users of the machine can reach loopback too.
    clients = {API_URL: f"http://{HOST}:{port}/api", "PREFECT_HOME": str(home), "PREFECT_API_AUTH_STRING": password}
    own = {"PREFECT_SERVER_API_AUTH_STRING": password, "PREFECT_SERVER_UI_ENABLED": "false"}
    command = [sys.executable, "-m", "upturn.project.prefect_server", str(port)]
    with (home / "server.log").open("wb") as log, child(command, {**os.environ, **clients, **own}, log) as server:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port, password):
            if server.poll() is not None or time.monotonic() > deadline:
                raise UpturnError(f"the Prefect server did not start; see {log.name}")
            time.sleep(0.1)
        bypass = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), HOST]))
        yield clients | {"no_proxy": bypass, "NO_PROXY": bypass}


def _answers(port: int, password: str) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    with suppress(OSError, HTTPException):
        try:
            headers = {"Authorization": f"Basic {base64.b64encode(password.encode()).decode()}"}
            connection.request("GET", "/api/health", headers=headers)
            return connection.getresponse().status == 200
        finally:
            connection.close()
    return False


def _serve(port: int) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    # Without the scheduler and the other background services, which would poll on the cores that training needs.
    app = create_app(ephemeral=False, webserver_only=True)
    uvicorn.run(app, host=HOST, port=port, log_level="warning", timeout_graceful_shutdown=2)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
