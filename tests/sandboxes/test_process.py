"""What every sandbox does."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import psutil
import pytest

from tests.sandboxes import programs
from upturn.errors import InputError
from upturn.parts import Nested, Options
from upturn.sandboxes import Sandbox
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.sandboxes.unsafe import Unsafe

ADDER = ["python", "-u", "-c", "total = 0\nwhile True: print(total := total + int(input()))"]


class Holder(Options):
    sandbox: Annotated[Sandbox, Nested(Sandbox)]


@pytest.fixture(params=[Bubblewrap, Unsafe])
def kind(request):
    return request.param


def test_files_and_input_go_in_and_output_status_and_files_come_out(kind):
    files = {"bin/go": b"#!/bin/sh\ncat - data >made; ln -s data link; echo out; echo err >&2; exit 3", "data": b"\xff"}
    outcome = kind().run(["bin/go"], files=files, stdin="é", keep=True)
    assert (outcome.stdout, outcome.stderr, outcome.status, outcome.limit) == ("out\n", "err\n", 3, None)
    assert outcome.files == files | {"made": "é".encode() + b"\xff"}


def test_a_held_program_keeps_its_state_until_it_ends(kind):
    with kind().hold(ADDER) as process:
        assert [process.exchange(line).stdout for line in "123"] == ["1\n", "3\n", "6\n"]
        assert "ValueError" in process.exchange("x").stderr and process.exchange("1").status == 1


def test_time_and_output_are_limited(kind):
    assert kind(seconds=0.2).run(["python", "-c", programs.LOOP]).limit == "time"
    assert kind(output=10).run(["python", "-c", programs.FLOOD]).limit == "output"


def test_a_missing_command_and_unread_input_are_outcomes(kind):
    assert kind().run(["no-such-command"]).status == 127
    assert kind().run(["true"], stdin="x" * 10**6).ok


def test_a_program_does_not_run_between_exchanges():
    code = "import time\ninput(); print(flush=True)\nwhile time.process_time() < 20: pass"
    before = set(psutil.Process().children(recursive=True))
    with Bubblewrap().hold(["python", "-c", code]) as process:
        process.exchange("")
        time.sleep(0.3)
        assert psutil.STATUS_STOPPED in [p.status() for p in set(psutil.Process().children(recursive=True)) - before]


def test_a_forgotten_or_interrupted_sandbox_ends():
    before = set(psutil.Process().children(recursive=True))
    Bubblewrap().hold(ADDER).exchange("1")
    gc.collect()
    process = Bubblewrap(seconds=60.0).hold(["python", "-c", programs.LOOP])
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(process.exchange, "")
        time.sleep(0.3)
        process.close()
        assert waiting.result(10).status == -9
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize("name", ["../up", "/tmp/x"])
def test_files_stay_in_the_working_folder(name):
    with pytest.raises(ValueError, match="not inside"):
        Bubblewrap().run(["true"], files={name: b""})


def test_a_sandbox_is_named_like_any_part():
    assert Holder.read({"sandbox": "unsafe"}).sandbox == Unsafe()
    with pytest.raises(InputError, match="did you mean bubblewrap"):
        Holder.read({"sandbox": "bubblewrp"})


def test_the_manuals_own_sandbox_needs_only_a_command_that_starts_python(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "sandbox.md").read_text()
    (tmp_path / "box.py").write_text(manual.partition("# box.py")[2].partition("```")[0])
    (tmp_path / "docker").write_text('#!/bin/sh\nwhile [ "$1" != python ]; do shift; done\nshift; exec python3 "$@"')
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    sandbox = Holder.read({"sandbox": {"use": "box:Docker", "image": "mine"}}).sandbox
    assert sandbox.run(["python", "-c", "print(input() * 2)"], stdin="ab").stdout == "abab\n"
