"""Projects with a tiny model, driven through the real commands."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import quote

import psutil

from upturn.project.layout import stage_order
from upturn.project.scaffold import create_project
from upturn.project.stage import Work, run_plan

BIN = Path(sys.executable).parent
# Before a command: it runs in a network namespace that has only loopback.
ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
TINY = {
    "model.precision": "fp32",
    "model.lora_rank": 2,
    "env.databases": 12,
    "env.queries": 48,
    "episode.max_turns": 3,
    "episode.max_reply_tokens": 90,
    "sft.demonstrations": 8,
    "sft.batch": 1,
    "sft.checkpoint_every": 2,
    "rl.recipe": "grpo",
    "rl.steps_per_round": 4,
    "rl.tasks_per_step": 2,
    "rl.group_size": 3,
    "rl.rewards.even.use": "own_parts:Even",
    "rl.curriculum.use": "own_parts:Held",
    "evaluation.tasks": 4,
    "rounds": 1,
}


def can_unshare():
    return shutil.which("unshare") and not subprocess.run(["unshare", "-rmn", "true"], check=False).returncode


def make_project(folder, model, changes=()):
    sys.path.insert(0, tests := str(Path(__file__).parents[1]))
    try:
        tiny = {key: value for key, value in TINY.items() if not (key.startswith("env.") and "env.name" in changes)}
        create_project(folder, "cpu", {"model.name": str(model), **tiny, **dict(changes)})
    finally:
        sys.path.remove(tests)
    shutil.copy(Path(tests) / "own_parts.py", folder)
    return folder


def environment(activated=True):
    git = {f"GIT_{who}_{key}": "test@localhost" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    return os.environ | git | ({"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} if activated else {})


def run(folder, program, *arguments, status=0, **variables):
    """`upturn` is run as from a shell in which no environment is activated."""
    command = [str(BIN / program) if program != "git" else program, *map(str, arguments)]
    variables = environment(Path(program).name != "upturn") | variables
    options = {"cwd": folder, "env": variables, "capture_output": True, "text": True}
    result = subprocess.run(command, **options, timeout=900, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def stages_run(result):
    lines = (result.stdout + result.stderr).splitlines()
    return [line.split("'")[1] for line in lines if line.startswith("Running stage '")]


def weights(folder, rounds):
    return (folder / f"data/rounds/{rounds}/update/policy/adapter_model.safetensors").read_bytes()


def processes_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder) and process.pid != os.getpid():
                found.append(process)
    return found


def wait_for(condition, seconds=600, pause=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


@contextmanager
def started(folder, program, *arguments, **variables):
    """A command in the background. `process.output()` is what it has printed so far."""
    with NamedTemporaryFile() as log:
        command, env = [str(BIN / program), *map(str, arguments)], environment() | variables
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True)
        process.output = lambda: Path(log.name).read_text()
        try:
            yield process
        finally:
            process.terminate()
            process.wait(60)
            print(f"--- {program} {' '.join(map(str, arguments))}\n{process.output()[-6000:]}", file=sys.stderr)


def run_stages(rounds=1):
    """In this process and the working folder, without DVC."""
    run_plan()
    for name, _, number in (label.partition("@") for label in stage_order(rounds)[1:]):
        work = Work(name, int(number or 0))
        work.fill(import_module(f"stages.{name}").run)
        work.place()


def mlflow_runs(folder):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{quote(str(folder / '.upturn/mlflow.db'))}")
    return client, client.search_runs([client.get_experiment_by_name(folder.name).experiment_id])


def server_variables(project):
    """For a client of the project's own Prefect server."""
    address = json.loads((project / ".upturn/prefect/address.json").read_text())
    return {
        "PREFECT_API_URL": f"http://127.0.0.1:{address['port']}/api",
        "PREFECT_API_AUTH_STRING": address["password"],
        "PREFECT_HOME": str(project / ".upturn/prefect"),
    }
