import socket
from pathlib import Path

import pytest

from upturn.envs.game import environment
from upturn.envs.game.hosted.host import Host


class LastingHost(Host):
    """Importing TextArena and TextWorld takes seconds, so tests share the process that has them."""

    modules: Path  # A folder that it imports from.
    proxy: socket.socket  # Whatever the process tries to download arrives here, and gets no further.

    def close(self):
        pass


@pytest.fixture(scope="session")
def lasting_host(tmp_path_factory):
    host = LastingHost(30)
    host.modules = tmp_path_factory.mktemp("modules")
    with socket.create_server(("127.0.0.1", 0)) as host.proxy:
        host.proxy.setblocking(False)
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(host.modules)
            for name in ("http_proxy", "https_proxy"):
                patch.setenv(name, f"http://127.0.0.1:{host.proxy.getsockname()[1]}")
            host.request("has", 0)
        yield host
        Host.close(host)


@pytest.fixture
def libraries(lasting_host, monkeypatch):
    monkeypatch.setattr(environment, "Host", lambda seconds: lasting_host)
    return lasting_host
