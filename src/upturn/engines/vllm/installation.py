"""vLLM's own environment."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from upturn.errors import InputError, UpturnError
from upturn.settings import SamplerSettings
from upturn.store.files import user_cache

REQUIREMENT = "vllm==0.35.0"
COMPLETE = "installed"


def install(requirements: Sequence[str] = (REQUIREMENT,)) -> Path:
    """Returns the `vllm` program. An environment cannot be moved into place, so a marker says that it is whole."""
    folder = user_cache() / "vllm"
    (folder / COMPLETE).unlink(missing_ok=True)
    pip = [str(folder / "bin" / "python"), "-m", "pip", "install", "--", *requirements]
    for command in ([sys.executable, "-m", "venv", str(folder)], pip):
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            raise UpturnError(f"{' '.join(requirements)} could not be installed, for the reason above")
    if not (folder / "bin" / "vllm").is_file():
        raise InputError(f"{' '.join(requirements)} has no vllm program")
    (folder / COMPLETE).touch()
    return folder / "bin" / "vllm"


def program(settings: SamplerSettings) -> str:
    if settings.program:
        if not (found := shutil.which(Path(settings.program).expanduser())):
            raise InputError(f"sampler.program: {settings.program} is not a program")
        return str(Path(found).absolute())
    if not (user_cache() / "vllm" / COMPLETE).exists():
        raise InputError("sampler.name is vllm: run `upturn vllm install`, or set sampler.program or sampler.url")
    return str(user_cache() / "vllm" / "bin" / "vllm")
