"""What a frozen vision encoder has made of images, kept so that it runs once for each."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from upturn.store.images import FEATURES_VARIABLE

FEATURE_FORMAT = 1
MOST_BYTES = 2**31


class Features:
    """The newest stay in memory. On a CPU, where encoding is slow, a project's stages also share them through files."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, Tensor] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A policy's twin has the same encoder.

    def __reduce__(self) -> tuple[Any, ...]:
        return Features, ()

    def get(self, name: str, encode: Callable[[], Tensor], encoder: Callable[[], str] | None) -> Tensor:
        """`encoder` gives a hash of all else that decides the result. Without it, no file is used."""
        with self._lock:
            if name not in self._held:
                folder = os.environ.get(FEATURES_VARIABLE)
                path = Path(folder, f"{FEATURE_FORMAT}-{encoder()}", name) if folder and encoder else None
                self._held[name] = self._made(encode, path)
                self._bytes += self._held[name].nbytes
            self._held.move_to_end(name)
            while self._bytes > MOST_BYTES and len(self._held) > 1:
                self._bytes -= self._held.popitem(last=False)[1].nbytes
            return self._held[name]

    def _made(self, encode: Callable[[], Tensor], path: Path | None) -> Tensor:
        if path:
            with suppress(OSError, SafetensorError):
                return load_file(path)["features"].clone()
        features = encode()
        if path:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                (draft := path.with_suffix(f".{os.getpid()}")).write_bytes(save({"features": features}))
                draft.replace(path)
        return features
