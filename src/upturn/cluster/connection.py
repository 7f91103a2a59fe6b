"""Starting Ray here, or joining a cluster, without a word to anybody else."""

import atexit
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.errors import InputError, Outage
from upturn.processes import HOST
from upturn.settings import RaySettings

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://{HOST}:0/",  # It sends one report even when they are off.
}
ONE_MACHINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Or it opens a socket to 8.8.8.8, and listens on that route.
_connecting = threading.Lock()


def require_ray() -> None:
    if not find_spec("ray"):
        raise InputError("ray.address is set, which needs Ray; install upturn's extra [ray]")


def private_variables(home: Path) -> dict[str, str]:
    """For a cluster on one machine. Without this file in its home, Ray asks clouds' metadata servers where it is."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return QUIET | ONE_MACHINE | {"HOME": str(home)}


def connect(settings: RaySettings) -> None:
    """Once for a process. A cluster that it starts ends with it."""
    require_ray()
    is_here = settings.address == "local" or str(settings.address).startswith((f"{HOST}:", "localhost:"))
    os.environ.update(QUIET | (ONE_MACHINE if is_here else {}))
    import ray
    from ray._private import ray_constants

    if is_here:  # It reads that variable as it is imported, which the user's code may have done already.
        ray_constants.ENABLE_RAY_CLUSTER = False
    with _connecting:
        if ray.is_initialized():
            return
        if settings.address == "local":
            short = os.environ.get("RAY_TMPDIR", "/tmp")  # Under a long TMPDIR, its sockets' names would not fit.
            folder = TemporaryDirectory(prefix="upturn-", dir=short, ignore_cleanup_errors=True)
            atexit.register(folder.cleanup)
            atexit.register(ray.shutdown)
            with _variables(private_variables(Path(folder.name))):
                ray.init("local", include_dashboard=False, _temp_dir=folder.name, logging_level=logging.ERROR)
            return
        try:
            ray.init(settings.address, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError) as error:
            raise Outage(f"ray.address: {settings.address} cannot be joined: {error}") from None


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
