"""The real Ray, always in a network namespace that has only loopback."""

import ipaddress
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.drill import addresses_tried
from tests.project.helpers import TINY, can_unshare
from upturn.errors import InputError
from upturn.settings import Settings

ROOT = Path(__file__).parents[2]
isolated = pytest.mark.skipif(
    not (can_unshare() and shutil.which("strace") and shutil.which("ip")),
    reason="it needs user namespaces, strace and ip",
)


@isolated
@pytest.mark.pipeline
@pytest.mark.long
def test_a_local_cluster_does_the_work_and_tries_no_other_host(tmp_path):
    inner = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/cluster/on_a_local_cluster.py"]
    tried = addresses_tried(tmp_path, ["env", "-C", str(ROOT), *inner])
    assert tried and all(ipaddress.ip_address(host).is_loopback and port != 53 for host, port in tried), tried


@isolated
@pytest.mark.pipeline
@pytest.mark.long
def test_a_node_that_is_killed_during_the_rollout_costs_no_episode(model_folder):
    changes = {key: value for key, value in TINY.items() if "own_parts" not in str(value)}
    changes |= {"model.name": str(model_folder("llama")), "sft.demonstrations": 0, "rl.steps_per_round": 1}
    changes |= {"rl.tasks_per_step": 4, "episode.max_reply_tokens": 12}
    options = [word for key, value in changes.items() for word in ("-S", f"{key}={value}")]
    command = [sys.executable, "-m", "benchmarks.cluster", "--until", "score", *options]
    found = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    assert found["actors_lost"] and not found["infrastructure_errors"]
    assert found["episodes"] == found["distinct"] == found["first_step_as_without_ray"] == 12


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ray": {"address": "ray://head:10001"}}, "HOST:PORT"),
        ({"sampler": {"replicas": 2}}, "needs sampler.name vllm, or ray.address"),
        ({"sampler": {"own_gpus": True}}, "are for sampler.name vllm"),
        ({"sampler": {"name": "vllm", "url": "http://localhost", "replicas": 2}}, "names one running server"),
        ({"trainer": {"ranks": 0}}, "trainer.ranks is 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        Settings.read(values)


def test_one_machine_never_imports_ray():
    code = (
        "import sys, stages.update, stages.evaluate, stages.score, upturn.project.check; sys.exit('ray' in sys.modules)"
    )
    assert subprocess.call([sys.executable, "-c", code], cwd=ROOT) == 0
