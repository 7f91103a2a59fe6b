"""An environment on its source as it is now, and not on the copy that was stored with the tasks."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from weakref import WeakKeyDictionary

from upturn.engines.rendering import Renderer
from upturn.errors import UpturnError
from upturn.libraries import Library
from upturn.recipes import environment_of
from upturn.rollout.arena import Arena
from upturn.serving.succession import Succession
from upturn.settings import Settings
from upturn.threads import run_detached

logger = logging.getLogger(__name__)
IDLE_SHARE = 0.9  # Of the time, in which the files are not being looked at. Many files take a while.


class Reading:
    """The source at one time. With none, the project's own assets serve, if it has them."""

    def __init__(self, settings: Settings, stored: Path | None) -> None:
        self.environment, self._folder = environment_of(settings), TemporaryDirectory(prefix="upturn-")
        self.assets, self.limits = Path(self._folder.name), settings.episode
        self._arenas: WeakKeyDictionary[asyncio.AbstractEventLoop, Arena] = WeakKeyDictionary()
        try:
            self.environment.check_with_wrappers()
            if stored and stored.is_dir() and not self.environment.paths():
                self.assets = stored
            elif not self.environment.has_own_loop:
                self.environment.fill(self.assets)
        except BaseException:
            self.close()
            raise

    def arena(self, renderer: Renderer, library: Library | None) -> Arena:
        """One for each event loop, since its episodes queue for the environment together."""
        fresh = Arena(self.environment, self.assets, renderer, self.limits, "evaluation", library)
        return self._arenas.setdefault(asyncio.get_running_loop(), fresh)

    def close(self) -> None:
        self.environment.close()
        self._folder.cleanup()


class LiveSource:
    def __init__(self, settings: Settings, stored: Path | None) -> None:
        self.settings, self.stored, self._environment = settings, stored, environment_of(settings)
        self._readings: Succession[Reading] | None = None
        self._state: object = None
        self._lock, self._next_look = Lock(), 0.0

    @asynccontextmanager
    async def current(self) -> AsyncIterator[Reading]:
        readings: Succession[Reading] = await asyncio.shield(asyncio.ensure_future(run_detached(self.refreshed)))
        with readings.using() as reading:
            yield reading

    def refreshed(self) -> Succession[Reading]:
        """A source that cannot be read, as in the middle of a copy, leaves the last reading in use."""
        with self._lock:
            if self._readings is None:
                self._state, self._readings = self._look(), Succession(Reading(self.settings, self.stored))
            elif time.monotonic() >= self._next_look and (state := self._look()) != self._state:
                self._state = state
                try:
                    self._readings.put(Reading(self.settings, self.stored))
                except (UpturnError, OSError) as error:
                    logger.warning("The source has changed and cannot be read, so the earlier one serves: %s", error)
            return self._readings

    def close(self) -> None:
        if readings := self._readings:
            self._readings = None
            readings.newest.close()

    def _look(self) -> object:
        started, state = time.monotonic(), None
        with suppress(UpturnError, OSError):
            files = () if self._environment.has_own_loop else self._environment.source_files()
            state = [(file, (found := file.stat()).st_mtime_ns, found.st_size) for file in files]
        self._next_look = started + (time.monotonic() - started) / (1 - IDLE_SHARE)
        return state
