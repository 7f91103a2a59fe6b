import os
import subprocess
import sys

import psutil

from tests.project.helpers import wait_for
from upturn.processes import alive, child

OWNER = """
import os, sys, time
from upturn.processes import child
with child(["sh", "-c", "sleep 600 & echo started; wait"], os.environ):
    time.sleep(600)
"""


def test_children_end_with_a_killed_owner():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        wait_for(lambda: len(psutil.Process(owner.pid).children(recursive=True)) == 3)
        family = psutil.Process(owner.pid).children(recursive=True)
        owner.kill()
        assert wait_for(lambda: not any(map(alive, family)))


def test_what_a_crashed_child_left_ends_with_the_block():
    with child(["sh", "-c", "sleep 600 & echo $!"], os.environ, subprocess.PIPE) as crashed:
        left = psutil.Process(int(crashed.stdout.readline()))
        crashed.wait()
        assert alive(left)
    assert wait_for(lambda: not alive(left))
