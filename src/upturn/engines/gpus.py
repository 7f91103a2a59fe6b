"""This machine's GPUs, and how the params divide them. Nothing here loads PyTorch."""

import os
import shutil
import subprocess

from upturn.errors import InputError, UpturnError
from upturn.settings import Settings

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    if VISIBLE in os.environ:
        return [name.strip() for name in os.environ[VISIBLE].split(",") if name.strip() not in ("", "-1")]
    return _asked("index")


def gpu_bytes() -> int | None:
    """The memory of the smallest that is visible."""
    visible = visible_gpus()
    rows = ([cell.strip() for cell in row.split(",")] for row in (_asked("index,uuid,memory.total") if visible else ()))
    return min(
        (int(row[2]) * 2**20 for row in rows if {*row[:2]} & {*visible} and row[2:3] and row[2].isdigit()), default=None
    )


def replica_gpus(settings: Settings) -> list[list[str]]:
    """Those of each vLLM server; none on a CPU. The trainer's ranks have the first ones. Too few are refused."""
    sampler, gpus = settings.sampler, [] if settings.model.device == "cpu" else visible_gpus()
    if gpus and settings.ray.address == "local":
        _require_room_on_ray(settings, len(gpus))
    ranks = 0 if settings.trainer.ranks > 1 and settings.ray.runs("trainer") else settings.trainer.ranks
    is_here = sampler.name == "vllm" and not sampler.url and not settings.ray.runs("sampler")
    first, width = ranks if sampler.own_gpus else 0, sampler.tensor_parallel
    if gpus and len(gpus) < (needed := max(ranks, (first + sampler.replicas * width) * is_here)):
        servers = f", and {sampler.replicas} × {width} for sampler.replicas and tensor_parallel" * is_here
        raise InputError(f"{needed} GPUs are needed ({ranks} for trainer.ranks{servers}), but {len(gpus)} are visible")
    return [gpus[first + number * width :][:width] for number in range(sampler.replicas)]


def _require_room_on_ray(settings: Settings, gpus: int) -> None:
    ray, ranks, sampler = settings.ray, settings.trainer.ranks, settings.sampler
    if ray.sampler != ray.trainer and (ray.sampler or ranks > 1):
        raise InputError(
            "ray.sampler and ray.trainer differ, so Ray would hand out GPUs that are in use; set both alike"
        )
    if ray.sampler and gpus < (needed := ranks + sampler.replicas * sampler.tensor_parallel * (not sampler.url)):
        raise InputError(
            f"on Ray each rank and replica has GPUs of its own, which takes {needed} of {gpus}; "
            "set ray.sampler and ray.trainer to false"
        )


def _asked(fields: str) -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False)
    if listing.returncode:  # Or it would train on the CPU all night.
        cause = (listing.stdout + listing.stderr).strip()
        raise UpturnError(f"nvidia-smi fails: {cause}; an empty {VISIBLE}, or a worker's --gpus 0, uses no GPU")
    return listing.stdout.strip().splitlines()
