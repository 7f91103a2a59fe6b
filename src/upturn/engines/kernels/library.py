"""Compiles the C files beside this one for a processor and a shape of attention, once for each user."""

import ctypes
import os
import platform
import shlex
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from upturn.hashing import digest, file_digest
from upturn.store.files import user_cache

SOURCES, LIBRARY = Path(__file__).parent, "kernels.so"
FLAGS = ("-O3", "-shared", "-fPIC", "-fopenmp", "-fno-math-errno", "-fno-trapping-math")
AVX2 = ("-mavx2", "-mfma")
AVX512 = (*AVX2, "-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw")
AVX512_BF16 = (*AVX512, "-mavx512bf16")
# The arguments of each function: pointers, integers and floats.
TYPES = {"p": ctypes.c_void_p, "i": ctypes.c_long, "f": ctypes.c_float}
FUNCTIONS = {
    "words_in": "p",
    "lay_out": "ppiifi",
    "linear": "pppipppi",
    "attend": "pppppifi",
    "attend_back": "pppppppifi",
    "normalise": "pppiifi",
    "normalise_back": "ppppiifi",
    "rotate": "ppppiifi",
    "gate": "pppiii",
    "gate_back": "pppppiii",
}


class NotCompiled(Exception):
    pass


def instructions(dtype: torch.dtype) -> tuple[str, ...] | None:
    """The compiler's flags for computing in `dtype` here. None if the processor cannot."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return None
    found = {"AVX2": AVX2, "AVX512": AVX512}.get(torch.backends.cpu.get_cpu_capability())
    if dtype == torch.float32:
        return found
    return AVX512_BF16 if found == AVX512 and torch.cpu._is_avx512_bf16_supported() else None


@cache
def load_library(flags: tuple[str, ...], width: int, group: int) -> Any:
    """`width` is that of an attention head, and `group` the heads of queries for each of keys."""
    lanes = 16 if "-mavx512f" in flags and width % 16 == 0 else 8
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    command = [*compiler, *FLAGS, *flags, f"-DLANES={lanes}", f"-DWIDTH={width}", f"-DGROUP={group}"]
    name = digest(command, platform.libc_ver(), [file_digest(path) for path in sorted(SOURCES.glob("*.[ch]"))])
    try:
        library = _loaded(command, user_cache() / "kernels" / name)
    except (OSError, RuntimeError):  # The cache may be read-only or on a disk that runs no code, or there is no home.
        with TemporaryDirectory() as folder:
            try:
                library = _loaded(command, Path(folder, name))
            except OSError as error:
                raise NotCompiled(str(error)) from error
    for function, arguments in FUNCTIONS.items():
        own = getattr(library, function)
        own.argtypes, own.restype = [TYPES[letter] for letter in arguments], ctypes.c_long
    return library


def _loaded(command: list[str], folder: Path) -> ctypes.CDLL:
    if not (folder / LIBRARY).exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as name:
            (draft := Path(name, "draft")).mkdir()
            _compile(command, draft / LIBRARY)
            # The first to finish wins. On NFS, replacing a library would crash other machines that have it loaded.
            with suppress(OSError):
                draft.rename(folder)
    return ctypes.CDLL(str(folder / LIBRARY))


def _compile(command: list[str], path: Path) -> None:
    try:
        done = subprocess.run([*command, *sorted(SOURCES.glob("*.c")), "-o", path], capture_output=True, check=False)
    except FileNotFoundError as error:
        raise NotCompiled(f"there is no C compiler named {command[0]}") from error
    if done.returncode:
        raise NotCompiled(f"{command[0]} failed: {done.stderr.decode(errors='replace').strip()[:300]}")
