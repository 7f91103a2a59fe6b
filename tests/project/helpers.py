"""Projects with a tiny model, driven through the real commands."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from upturn.project.scaffold import create_project

BIN = Path(sys.executable).parent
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
    "rl.curriculum.use": "own_parts:Remembering",
    "evaluation.tasks": 4,
    "rounds": 1,
}


def make_project(folder, model, changes=None):
    sys.path.insert(0, tests := str(Path(__file__).parents[1]))
    try:
        create_project(folder, "cpu", {"model.name": str(model), **TINY, **(changes or {})})
    finally:
        sys.path.remove(tests)
    shutil.copy(Path(tests) / "own_parts.py", folder)
    return folder


def environment(activated=True):
    git = {f"GIT_{who}_{key}": "test@localhost" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    return os.environ | git | ({"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} if activated else {})


def run(folder, program, *arguments, status=0):
    """`upturn` is run as from a shell in which no environment is activated."""
    command = [str(BIN / program) if program != "git" else program, *map(str, arguments)]
    options = {"cwd": folder, "env": environment(Path(program).name != "upturn"), "capture_output": True, "text": True}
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
            if Path(process.cwd()) == folder and process.pid != os.getpid():
                found.append(process)
    return found
