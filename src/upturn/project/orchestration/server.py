"""The Prefect server: the user's own, or one for the project that lives on loopback for as long as anybody uses it.

Runs, workers and `upturn ui` share the project's. Each holds a shared lock, and starts the server if it is not running,
also after it has died. The server ends when nobody holds that lock, so no kill leaves it behind.
"""

import base64
import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from upturn.errors import UpturnError
from upturn.processes import GRACE_SECONDS, HOST, collect_garbage_rarely, free_port
from upturn.project.layout import home_folder
from upturn.project.locks import Busy, locked
from upturn.store.files import REPORT_FORMAT, read_report, replacing

API_URL, AUTHORISATION = "PREFECT_API_URL", "PREFECT_API_AUTH_STRING"
START_SECONDS = 240
# They would poll on the cores that training needs.
UNUSED_SERVICES = ("TRIGGERS", "TASK_RUN_RECORDER", "PAUSE_EXPIRATIONS", "REPOSSESSOR", "CLEANUP_RECONCILER")


@dataclass(frozen=True)
class Address:
    machine: str
    port: int
    password: str  # Other users of the machine can reach loopback too.

    def variables(self) -> dict[str, str]:
        bypass = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), HOST]))
        own = {API_URL: f"http://{HOST}:{self.port}/api", AUTHORISATION: self.password, "PREFECT_HOME": str(_folder())}
        return own | {"no_proxy": bypass, "NO_PROXY": bypass}

    def answers(self) -> bool:
        with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, self.port, timeout=5)) as connection:
            headers = {"Authorization": f"Basic {base64.b64encode(self.password.encode()).decode()}"}
            connection.request("GET", "/api/health", headers=headers)
            return connection.getresponse().status == 200
        return False


@contextmanager
def prefect_server() -> Iterator[Address | None]:
    """Points this process and its children at the server. None: the user's own."""
    if os.environ.get(API_URL):
        yield None
        return
    folder, before = _folder(), dict(os.environ)
    with ExitStack() as stack:
        stack.callback(_wait_for_end_if_unused, folder)
        with locked(folder / "door.lock", None):
            address = _address(folder)
            stack.enter_context(locked(folder / "users.lock", None, shared=True))
        os.environ.update(variables := address.variables())
        stack.callback(os.environ.update, {name: before[name] for name in variables if name in before})
        for name in variables:
            stack.callback(os.environ.pop, name)
        if "prefect" in sys.modules:  # It has read its settings, and with no address would start another server.
            from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

            own = {PREFECT_API_URL: variables[API_URL], PREFECT_API_AUTH_STRING: address.password}
            stack.enter_context(temporary_settings(own))
        stack.enter_context(_kept_running(folder, address))
        yield address


def _folder() -> Path:
    return home_folder() / "prefect"


def _address(folder: Path) -> Address:
    """The one in use, or else the last one, so that a browser's bookmark and password go on working."""
    path, machine = folder / "address.json", os.uname().nodename
    known = Address(**read_report(path)) if path.exists() else Address(machine, 0, f"upturn:{secrets.token_hex(16)}")
    if not (_is_held(folder / "server.lock") or _is_held(folder / "users.lock")):
        chosen = Address(machine, free_port(known.port), known.password)
        if chosen != known:
            with replacing(path) as draft:
                draft.touch(mode=0o600)
                draft.write_text(json.dumps({"format": REPORT_FORMAT, **asdict(chosen)}))
        return chosen
    if known.machine != machine:
        raise UpturnError(f"this project's Prefect server runs on {known.machine}; several machines need {API_URL}")
    return known


@contextmanager
def _kept_running(folder: Path, address: Address) -> Iterator[None]:
    started: list[subprocess.Popen[bytes]] = []
    leaving = threading.Event()

    def revive() -> None:
        with suppress(OSError):  # On a full disk, it is tried again.
            if not (started and started[-1].poll() is None) and not _is_held(folder / "server.lock"):
                started[:] = [_start(folder, address)]

    def keep() -> None:
        while not leaving.wait(1):
            revive()

    deadline = time.monotonic() + START_SECONDS
    revive()
    while not address.answers():
        if (started and started[-1].poll()) or time.monotonic() > deadline:
            raise UpturnError(f"the Prefect server did not start; see {folder / 'server.log'}")
        revive()
        time.sleep(0.2)
    (keeper := threading.Thread(target=keep, daemon=True)).start()
    try:
        yield
    finally:
        leaving.set()
        keeper.join()


def _start(folder: Path, address: Address) -> subprocess.Popen[bytes]:
    own = {
        "PREFECT_SERVER_API_AUTH_STRING": address.password,
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_UI_STATIC_DIRECTORY": str(folder / "ui"),  # By default it is written into the installed package.
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        **{f"PREFECT_SERVER_SERVICES_{name}_ENABLED": "false" for name in UNUSED_SERVICES},
    }
    command = [sys.executable, "-m", __name__, str(folder), str(address.port)]
    with (folder / "server.log").open("ab") as log:
        variables, nothing = {**os.environ, **own}, subprocess.DEVNULL
        return subprocess.Popen(command, env=variables, stdin=nothing, stdout=log, stderr=log, start_new_session=True)


def _wait_for_end_if_unused(folder: Path) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while not _is_held(folder / "users.lock") and _is_held(folder / "server.lock") and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_held(lock: Path) -> bool:
    with suppress(Busy), locked(lock, ""):
        return False
    return True


def _serve(folder: Path, port: int) -> None:
    def end_when_unused() -> None:
        while True:
            time.sleep(0.3)
            try:
                with suppress(Busy), locked(folder / "users.lock", ""):
                    os._exit(0)  # Its database takes a kill at any moment, and nobody is waiting for an answer.
            except OSError:
                os._exit(1)

    with suppress(Busy), locked(folder / "server.lock", ""):
        threading.Thread(target=end_when_unused, daemon=True).start()
        import uvicorn
        from prefect.server.api.server import create_app

        uvicorn.run(create_app(), host=HOST, port=port, log_level="warning", timeout_graceful_shutdown=1)


if __name__ == "__main__":
    collect_garbage_rarely()
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
