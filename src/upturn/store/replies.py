"""Replies that were paid for once: those of endpoints for good, and those of a sampler for the step in progress."""

import hashlib
import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from upturn.store.files import user_cache

FOLDER_VARIABLE = "UPTURN_REPLY_CACHE"
REPLY_FORMAT = 1
_asking: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
_table = threading.Lock()


def cached_reply(request: object, ask: Callable[[], Any], folder: Path | None = None) -> tuple[Any, bool]:
    """The reply, and whether it was known. Of threads with the same request, only one asks."""
    key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
    path = (folder or Path(os.environ.get(FOLDER_VARIABLE) or user_cache() / "replies")) / key[:2] / f"{key}.json"
    with _table:
        turn = _asking.setdefault(key, threading.Semaphore())
    with turn:
        with suppress(FileNotFoundError, ValueError):  # A file that a kill cut short is no JSON.
            if (stored := json.loads(path.read_bytes()))["format"] == REPLY_FORMAT:
                return stored["reply"], True
        reply = ask()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"format": REPLY_FORMAT, "reply": reply}))
        return reply, False
