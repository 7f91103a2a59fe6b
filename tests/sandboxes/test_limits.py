import time

import psutil
import pytest

from tests.sandboxes import programs
from tests.sandboxes.programs import GAVE_UP
from upturn.sandboxes.bubblewrap import Bubblewrap


def run(code, **limits):
    outcome = Bubblewrap(**{"seconds": 60.0} | limits).run(["python", "-c", code])
    assert GAVE_UP not in outcome.stdout + outcome.stderr
    return outcome


def test_the_kernel_itself_refuses_the_fork_past_the_limit():
    outcome = run(programs.FORKS, processes=8)
    assert outcome.stdout.split()[-1] == "7" and "BlockingIOError" in outcome.stderr
    assert (outcome.status, outcome.limit) == (1, "processes")


def test_forks_that_fork_never_pass_the_limit_and_all_end():
    outcome = run(programs.FORK_TREE, processes=12, seconds=1.0)
    assert outcome.limit == "time" and all(int(count) <= 13 for count in outcome.stdout.split())
    assert not [p for p in psutil.process_iter(["cmdline"]) if programs.FORK_TREE in (p.info["cmdline"] or ())]


def test_threads_count_as_processes():
    assert run(programs.THREADS, processes=8).limit == "processes"


def test_each_sandbox_has_its_own_count_of_processes():
    holder = "import os, time\nfor _ in range(3): os.fork() or time.sleep(20) or os._exit(0)\nprint(input())\ninput()"
    with Bubblewrap(processes=4, seconds=60.0).hold(["python", "-u", "-c", holder]) as other:
        assert other.exchange("full").stdout == "full\n"
        assert run(programs.FORKS, processes=4).stdout.split()[-1] == "3"


def test_a_loop_is_ended_on_time():
    started = time.monotonic()
    assert run(programs.LOOP, seconds=0.3).limit == "time"
    assert time.monotonic() - started < 8


def test_a_flood_is_cut_at_the_limit():
    outcome = run(programs.FLOOD, output=5000)
    assert (outcome.limit, outcome.stdout) == ("output", "x" * 5000)


@pytest.mark.parametrize("code", [programs.MEMORY, programs.MEMORY_OF_MANY], ids=["one", "many"])
def test_memory_is_limited_for_one_process_and_for_all_together(code):
    assert run(code, megabytes=128).limit == "memory"


def test_pages_that_forks_share_count_once():
    code = "import os, time\nheld = b'x' * 50_000_000\nos.fork(); os.fork()\ntime.sleep(0.3)"
    assert run(code, megabytes=128).ok


@pytest.mark.parametrize(
    "code",
    [programs.shared_memory("-1"), programs.shared_memory("os.open('/dev/zero', os.O_RDWR)"), programs.MEMORY_FILE],
    ids=["anonymous", "zero", "memfd"],
)
def test_memory_that_no_limit_would_count_is_refused(code):
    outcome = run(code, megabytes=128)
    assert "OSError" in outcome.stderr and outcome.limit is None


@pytest.mark.parametrize(
    "code",
    [programs.files_in("/tmp"), programs.files_in("/dev/shm"), programs.EMPTY_FILES],
    ids=["tmp", "shm", "empty"],
)
def test_files_are_limited(code):
    assert run(code, disk=2).limit == "disk"
