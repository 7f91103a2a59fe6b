import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import upturn
from tests.project.helpers import wait_for
from upturn.processes import alive
from upturn.project.forking import VARIABLE, warm_start

STAGE = """
import atexit, os, sys, time
from upturn.project.forking import hand_over

hand_over("stage")
atexit.register(print, "ended", file=sys.stderr)
print(os.getpid(), "torch" in sys.modules, os.environ["WORD"], input(), os.getcwd(), flush=True)
exec(sys.argv[1])
"""


@contextmanager
def listening():
    with warm_start() as variables:
        if not variables:
            pytest.skip("stages start cold here")
        wait_for(lambda: any(own.laddr.endswith(variables[VARIABLE]) for own in psutil.net_connections("unix")))
        yield variables


@pytest.fixture(scope="module")
def warm():
    with listening() as variables:
        yield variables


@pytest.fixture
def start(tmp_path):
    (tmp_path / "stage.py").write_text(STAGE)

    def started(variables, code):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command, own = [sys.executable, "-m", "stage", code], os.environ | variables | {"WORD": "given"}
        process = subprocess.Popen(command, cwd=tmp_path, env=own, text=True, **pipes)
        print("typed", file=process.stdin, flush=True)
        pid, is_warm, *rest = process.stdout.readline().split()
        assert rest == ["given", "typed", str(tmp_path)]
        return process, int(pid), is_warm == "True"

    return started


@pytest.mark.parametrize(("code", "status", "said"), [("pass", 0, ""), ("sys.exit(2)", 2, ""), ("1/0", 1, "Zero")])
def test_a_stage_ends_alike_warm_and_cold(warm, start, code, status, said):
    for variables in (warm, {VARIABLE: "nobody listens here"}):
        process, pid, is_warm = start(variables, code)
        errors = process.communicate()[1]
        assert process.returncode == status and said in errors and errors.endswith("ended\n")
        assert is_warm == (pid != process.pid) == (variables is warm)


def test_a_stage_that_is_told_to_end_can_tidy_up(warm, start):
    code = "import signal; signal.signal(15, lambda *_: sys.exit(7)); print(flush=True); time.sleep(600)"
    process, _, _ = start(warm, code)
    process.stdout.readline()
    wait_for(lambda: int(Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0], 16) >> 14 & 1)
    process.terminate()
    assert process.communicate(timeout=60)[1] == "ended\n" and process.returncode == 7


def test_a_kill_of_either_ends_the_other(warm, start):
    process, pid, _ = start(warm, "time.sleep(600)")
    os.kill(pid, signal.SIGKILL)
    assert process.communicate(timeout=60) and process.returncode == 128 + signal.SIGKILL
    process, pid, _ = start(warm, "time.sleep(600)")
    copy = psutil.Process(pid)
    process.kill()
    assert process.communicate(timeout=60) and wait_for(lambda: not alive(copy), 60)


def test_stages_start_cold_once_upturn_has_changed(start, tmp_path, monkeypatch):
    installed = shutil.copytree(Path(upturn.__file__).parent, tmp_path / "site/upturn")
    forking = installed / "project/forking.py"
    forking.write_text(forking.read_text().replace("in IMPORTED:", "in ():"))  # They take seconds.
    monkeypatch.setenv("PYTHONPATH", str(installed.parent))
    with listening() as variables:
        for is_copy in (True, False, False):
            process, pid, _ = start(variables, "pass")
            assert process.communicate(timeout=60)[1] == "ended\n" and (pid != process.pid) == is_copy
            (installed / "loop.py").touch()
