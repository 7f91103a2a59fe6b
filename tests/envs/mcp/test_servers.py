"""Real server processes that leak, hang and crash."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.envs.playing import played, said
from tests.servers import serving
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.mcp.launcher import ServerFailure
from upturn.errors import InputError
from upturn.processes import HOST, child, free_port
from upturn.tools import ToolCall

pytestmark = pytest.mark.xdist_group("mcp")
UNRULY = str(Path(__file__).with_name("unruly.py"))
SECRET = 'open "sesame"'
ROWS = [{"question": "A?", "answer": "a"}]


@pytest.fixture(scope="module")
def unruly(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    server = {"command": "python", "args": [UNRULY], "env": {"SHOP_TOKEN": "${SHOP}"}}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"u": server}}))
    environment = build_environment({"name": "mcp", "servers": str(folder / "mcp.json"), "shown_chars": 50})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP", SECRET)
        patch.setenv("UNRELATED", "private")
        environment.tasks(folder / "assets")
        yield environment.world(folder / "assets"), environment.ask("A?", folder / "assets", None), folder / "assets"
    environment.close()


def test_a_secret_reaches_the_server_and_nothing_that_is_stored_or_shown(unruly):
    world, task, assets = unruly
    calls = [("variable", {"name": name}) for name in ("SHOP_TOKEN", "UNRELATED")]
    assert said(world, task, *calls, ("folder", {})) == ['"${SHOP}"', "null", "./notes.txt"]
    stored = b"".join(path.read_bytes() for path in assets.iterdir())
    assert b"such as ${SHOP}" in stored and b"sesame" not in stored


def test_a_crash_is_a_failure_of_the_server_with_its_last_words(unruly):
    with pytest.raises(ServerFailure, match=r"status 3: the key \$\{SHOP\} was refused"):
        played(*unruly[:2], ("crash", {}))


def test_a_long_result_is_clipped_and_an_endless_one_refused(unruly):
    assert said(*unruly[:2], ("repeat", {"times": 60})) == ["x" * 50 + "... (10 more characters)"]
    with pytest.raises(ServerFailure, match="more than 16 MiB"):
        played(*unruly[:2], ("repeat", {"times": 9_000_000}))


def test_nothing_is_left_of_a_server_that_hangs(unruly):
    async def play():
        async with Attempt(*unruly[:2]) as attempt:
            ids = (await attempt.call(ToolCall("spawn", {}))).text.split()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(attempt.call(ToolCall("hang", {})), 0.2)
            return ids, attempt.instance.session.folder

    ids, folder = asyncio.run(play())
    assert [psutil.pid_exists(int(pid)) for pid in ids] == [False, False] and not folder.exists()


def test_a_server_that_is_already_running_is_reached_by_its_address(opened):
    port = free_port()
    with child([sys.executable, UNRULY, "sse", str(port)], os.environ, subprocess.DEVNULL, grace=0) as server:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection((HOST, port)):
                break
            time.sleep(0.1)
        (task,), world = opened(servers={"u": {"url": f"http://{HOST}:{port}/sse"}}, source=ROWS)
        assert said(world, task, ("repeat", {"times": 2})) == ["xx"]


def test_headers_are_sent_and_a_refusal_is_reported_without_them(opened, monkeypatch):
    monkeypatch.setenv("SHOP", "t-123456")
    heard = []
    with serving(lambda path, body, headers: heard.append(headers["Authorization"]) or (401, {}, {})) as url:
        server = {"url": f"{url}/mcp", "headers": {"Authorization": "Bearer ${SHOP}"}}
        with pytest.raises(InputError, match="HTTP status 401") as refusal:
            opened(servers={"u": server})
    assert set(heard) == {"Bearer t-123456"} and "123456" not in str(refusal.value)


def test_a_program_that_fails_to_start_is_named_with_its_cause(opened):
    with pytest.raises(InputError, match=r"mcp\.json: the server u failed: it ended with status 7: no licence"):
        opened(servers={"u": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 7"]}})
    with pytest.raises(InputError, match=r"mcp\.json: u: there is no program no-such-program"):
        opened(servers={"u": {"command": "no-such-program"}})
