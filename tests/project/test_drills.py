"""The drills of benchmarks/drill.py, whose assertions are their own."""

import shutil

import pytest

from benchmarks.drill import Drills
from tests.project.helpers import can_unshare

pytestmark = [pytest.mark.pipeline, pytest.mark.long, pytest.mark.xdist_group("drills")]


@pytest.fixture(scope="module")
def drills(tmp_path_factory):
    return Drills(tmp_path_factory.mktemp("drills"))


@pytest.mark.parametrize("name", Drills.NAMES)
def test_the_run_recovers(drills, name):
    if name in ("disk", "offline") and not (can_unshare() and shutil.which("strace") and shutil.which("ip")):
        pytest.skip("it needs user namespaces, strace and ip")
    result = getattr(drills, name)()
    assert result["reruns"] <= 1 and result["steps_repeated"] <= 1
