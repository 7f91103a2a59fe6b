"""Named tensors in a file."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor

from upturn.errors import InputError


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, path)


def load_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Into these, in place."""
    if not path.is_file():
        raise InputError(f"{path}: the checkpoint lacks this file; `upturn run` or `dvc pull` makes it")
    saved = load_file(path)
    if {name: t.shape for name, t in saved.items()} != {name: t.shape for name, t in tensors.items()}:
        raise InputError(f"{path}: these weights do not fit the model that the params describe")
    for name, tensor in tensors.items():
        tensor.data.copy_(saved[name])
