import os
import socket
import sys

import pytest

from upturn.errors import InputError
from upturn.sandboxes.bubblewrap import Bubblewrap

SANDBOX = Bubblewrap(seconds=60.0)


def run(code, sandbox=SANDBOX):
    return sandbox.run(["python", "-c", code])


def test_a_file_outside_can_be_neither_read_nor_changed(tmp_path):
    (planted := tmp_path / "planted.txt").write_text("private")
    for path in (planted, __file__):
        assert "FileNotFoundError" in run(f"print(open({str(path)!r}).read())").stderr
    assert not run(f"open({str(planted)!r}, 'w')").ok and planted.read_text() == "private"


def test_what_is_shown_can_be_read_and_not_changed(tmp_path):
    (shown := tmp_path / "table.csv").write_text("1,2")
    shown.chmod(0o666)
    outcome = run(f"print(open({str(shown)!r}).read()); open({str(shown)!r}, 'w')", Bubblewrap(show=[str(shown)]))
    assert outcome.stdout == "1,2\n" and "Read-only" in outcome.stderr
    with pytest.raises(InputError, match=r"sandbox\.show: .*absent: no such"):
        Bubblewrap(show=[str(tmp_path / "absent")]).check()


def test_our_variables_and_processes_are_out_of_sight(monkeypatch):
    monkeypatch.setenv("PLANTED_KEY", "private")
    outcome = run("import os; print(os.environ); print(*sorted(filter(str.isdigit, os.listdir('/proc'))))")
    assert "private" not in outcome.stdout and outcome.stdout.endswith("\n1 2\n")


def test_our_loopback_server_cannot_be_reached():
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = run(f"import socket; socket.create_connection({server.getsockname()}, 5)")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "ConnectionRefusedError" in outcome.stderr


def test_one_program_leaves_nothing_for_the_next():
    assert run("open('/tmp/left', 'w'); open('left', 'w')").ok
    assert run("import os; print(os.listdir('/tmp'), os.listdir())").stdout == "['work'] []\n"


def test_packages_are_there_only_if_asked_for():
    assert "ModuleNotFoundError" in run("import iniconfig").stderr
    for python in ("upturn", sys.prefix):
        assert run("import iniconfig", Bubblewrap(python=python)).ok
    with pytest.raises(InputError, match=r"sandbox\.python is 'nowhere'"):
        Bubblewrap(python="nowhere").check()


def test_ordinary_use_of_processes_works():
    code = "import multiprocessing as m, os\nwith m.Pool(2) as p: print(p.map(abs, [-1, -2]), os.system('true'))"
    assert run(code).stdout == "[1, 2] 0\n"


def test_it_passes_its_check_here():
    SANDBOX.check()
    assert run("import os; print(os.getuid())").stdout != "0\n"


@pytest.mark.parametrize(("script", "cause"), [(None, "not installed"), ("echo no namespaces >&2", "no namespaces")])
def test_without_a_working_bwrap_nothing_runs_and_the_way_out_is_named(tmp_path, monkeypatch, script, cause):
    if script:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\nexit 1")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    for attempt in (SANDBOX.check, lambda: run("print(1)")):
        with pytest.raises(InputError, match=f"{cause}.*sandbox: unsafe"):
            attempt()
