"""The one kind of actor. It takes in files, makes an object, and runs that object's methods."""

import asyncio
import os
import pickle
import sys
import traceback
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from upturn import models
from upturn.errors import InputError, UpturnError
from upturn.hashing import digest
from upturn.installation import installation_digest
from upturn.store.files import remove
from upturn.threads import run_either

Listing = Mapping[str, tuple[int, int]]  # Files by their place in a folder, with their sizes and times.


def listing_of(folder: Path, names: list[str]) -> Listing:
    return {name: ((found := (folder / name).stat()).st_size, found.st_mtime_ns) for name in names}


class Outcome(NamedTuple):
    value: Any
    error: Exception | None
    usage: dict[str, Counter[str]]  # Of named models, since the last outcome.


class Shell:
    def __init__(self, variables: Mapping[str, str]) -> None:
        os.environ.update(variables)
        self._files = TemporaryDirectory(prefix="upturn-")
        self._thread: ThreadPoolExecutor | None = None
        self._held: Any = None

    async def do(self, method: str, *arguments: Any) -> Outcome:
        """A method of the object, or with a leading dot, one of its own. Errors are values, to keep their type."""
        function = partial(getattr(self if method[0] == "." else self._held, method.lstrip(".")), *arguments)
        value = error = None
        try:
            value = await (asyncio.wrap_future(self._thread.submit(function)) if self._thread else run_either(function))
        except (Exception, SystemExit) as raised:
            error = _portable(raised)
        return Outcome(value, error, {name: models.usage.pop(name) for name in list(models.usage)})

    def sees(self, folder: Path, listing: Listing) -> bool:
        with suppress(OSError):
            return folder.is_dir() and listing_of(folder, list(listing)) == listing
        return False

    def copy_of(self, folder: Path) -> Path:
        (own := Path(self._files.name, digest(str(folder)))).mkdir(exist_ok=True)
        return own

    def append(self, folder: Path, name: str, content: bytes, mode: int) -> None:
        (path := self.copy_of(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(content)
        path.chmod(mode | 0o600)

    def forget(self, folder: Path) -> None:
        remove(self.copy_of(folder))

    def enter(self, project: Path, version: str, one_thread: bool) -> None:
        if version != (own := installation_digest()):
            raise UpturnError(f"{os.uname().nodename} has upturn {own}, and this run has {version}; install the same")
        os.chdir(project)
        sys.path.insert(0, str(project))
        self._thread = ThreadPoolExecutor(1) if one_thread else None

    def make(self, factory: Any, *arguments: Any) -> None:
        try:
            self._held = factory(*arguments)
        except InputError as error:
            raise InputError(f"on Ray's node {os.uname().nodename}: {error}") from None

    def end(self) -> None:
        if hasattr(self._held, "close"):
            self._held.close()
        self._files.cleanup()


def _portable(error: BaseException) -> Exception:
    portable: Exception = RuntimeError(f"{type(error).__name__}: {error}")
    with suppress(Exception):
        portable = copy if isinstance(copy := pickle.loads(pickle.dumps(error)), Exception) else portable
    portable.add_note(f"On {os.uname().nodename}:\n{''.join(traceback.format_tb(error.__traceback__))}")
    return portable
