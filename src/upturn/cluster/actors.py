"""Actors as the stage's process sees them. Ray restarts none: what a lost one was doing is asked of another."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn import models
from upturn.belongings import Belongings, is_outside, mirrored
from upturn.cluster.connection import connect
from upturn.cluster.shell import Outcome, Shell, listing_of
from upturn.errors import Gone, InputError, Outage
from upturn.installation import installation_digest
from upturn.settings import RaySettings, Settings

logger = logging.getLogger(__name__)
CHUNK_BYTES, CALLS_AT_ONCE = 2**26, 2**16
SLIVER = 0.01  # Of a core. Most actors wait on tools, and Ray does not spread those that ask for none.
POLL_SECONDS, ENDING_SECONDS, STRAGGLER_SECONDS = 0.05, 10.0, 60.0
ROOT = Path("/")


@dataclass(frozen=True)
class Job:
    name: str  # For messages.
    factory: Callable[..., Any]
    arguments: Callable[["Actor"], Sequence[Any]]  # Of the factory. It may `bring` folders.
    gpus: int = 0
    one_thread: bool = False  # Otherwise each call of a method that is not `async` has its own.
    is_spread: bool = True
    files: Sequence[Path] = ()  # Of the working folder.


class Actor:
    """It starts in the background."""

    def __init__(self, settings: RaySettings, job: Job) -> None:
        connect(settings)
        import ray

        is_local = settings.address == "local"
        options = {"num_cpus": SLIVER, "num_gpus": job.gpus, "max_concurrency": CALLS_AT_ONCE}
        kind: Any = ray.remote(Shell).options(**options, scheduling_strategy="SPREAD" if job.is_spread else "DEFAULT")
        self.handle = kind.remote({"HOME": str(Path.home())} if is_local else {})
        self.settings, self.job, self.is_gone = settings, job, False
        self.started: Future[None] = Future()
        self._brought: dict[Path, Path] = {}
        threading.Thread(target=self._start, args=(Path.cwd(),), daemon=True).start()

    @property
    def is_ready(self) -> bool:
        """It raises what kept it from starting, unless that was its death."""
        if self.is_gone or not self.started.done():
            return False
        self.started.result()
        return True

    def wait(self, seconds: float) -> None:
        if not wait([self.started], seconds).done:
            raise self.no_room()
        self.started.result()

    def no_room(self) -> Outage:
        gpus = f" with {self.job.gpus} GPU" * bool(self.job.gpus)
        return Outage(
            f"the Ray cluster has not started {self.job.name}{gpus} in {self.settings.seconds:g} s (ray.seconds)"
        )

    def submit(self, method: str, *arguments: Any) -> "Future[Outcome]":
        return self.handle.do.remote(method, *arguments).future()

    def result(self, future: "Future[Outcome]") -> Any:
        from ray.exceptions import RayError, RayTaskError

        try:
            outcome = future.result()
        except RayTaskError:
            raise
        except RayError as error:
            if not self.is_gone:
                logger.warning("Ray has lost %s (%s).", self.job.name, type(error).__name__)
            self.kill()
            raise Gone(f"Ray has lost {self.job.name}: {str(error).strip()[-300:]}") from None
        for name, counts in outcome.usage.items():
            models.usage[name] += counts
        if outcome.error:
            raise outcome.error
        return outcome.value

    def call(self, method: str, *arguments: Any) -> Any:
        return self.result(self.submit(method, *arguments))

    async def ask(self, method: str, *arguments: Any) -> Any:
        future = self.submit(method, *arguments)
        with suppress(Exception):  # `result` makes sense of it.
            await asyncio.shield(asyncio.wrap_future(future))
        return self.result(future)

    def bring(self, folder: Path, files: Iterable[Path] | None = None) -> Path:
        """Where the actor finds the folder, or those files of it. They are copied unless it sees the same disk."""
        if (folder := folder.absolute()) not in self._brought:
            paths = (path for path in folder.rglob("*") if path.is_file()) if files is None else files
            names = sorted(str(path.relative_to(folder)) for path in paths)
            self._brought[folder] = folder if self._sees(folder, names) else self._copied(folder, names)
        return self._brought[folder]

    def forget(self, folder: Path) -> None:
        if self._brought.pop(folder := folder.absolute(), folder) != folder:
            with suppress(Gone):
                self.call(".forget", folder)

    def kill(self) -> None:
        import ray

        self.is_gone = True
        if ray.is_initialized():
            ray.kill(self.handle)

    def _sees(self, folder: Path, names: list[str]) -> bool:
        return bool(self.call(".sees", folder, listing_of(folder, names)))

    def _copied(self, folder: Path, names: list[str]) -> Path:
        for name in names:
            with (folder / name).open("rb") as file:
                mode, size = (found := os.fstat(file.fileno())).st_mode & 0o777, found.st_size
                for _ in range(0, max(size, 1), CHUNK_BYTES):
                    self.call(".append", folder, name, file.read(CHUNK_BYTES), mode)
        return Path(self.call(".copy_of", folder))

    def _start(self, project: Path) -> None:
        try:
            there = self.bring(project, {project / file for file in self.job.files})
            self.call(".enter", there, installation_digest(), self.job.one_thread)
            self.call(".make", self.job.factory, *self.job.arguments(self))
            self.started.set_result(None)
        except Exception as error:
            self.started.set_exception(error)


class Team:
    """Actors for one job. They start when they are first needed, and another takes the place of one that is lost."""

    def __init__(self, settings: RaySettings, job: Job, count: int) -> None:
        self.settings, self.job, self.count = settings, job, count
        self._actors: list[Actor] = []
        self._lock, self._failed_starts, self._has_begun = threading.Lock(), 0, False

    def ready(self) -> dict[int, Actor]:
        """By their places."""
        with self._lock:
            if not self._actors:
                require_gpus(self.settings, self.job, self.count)
                self._actors = [Actor(self.settings, self.job) for _ in range(self.count)]
            for place, actor in enumerate(self._actors):
                if actor.is_gone and actor.started.done():
                    self._failed_starts = self._failed_starts + 1 if actor.started.exception() else 0
                    if self._failed_starts > (self.settings.retries + 1) * self.count:
                        raise Outage(f"{self.job.name} dies again and again as it starts. {actor.started.exception()}")
                    self._actors[place] = Actor(self.settings, self.job)
            return {place: actor for place, actor in enumerate(self._actors) if actor.is_ready}

    async def available(self) -> dict[int, Actor]:
        """At least one. At the start it waits a while for all, or the first would get every episode."""
        began = time.monotonic()
        while not (ready := self.ready()) or (len(ready) < self.count and not self._has_begun):
            if ready and time.monotonic() > began + min(STRAGGLER_SECONDS, self.settings.seconds):
                logger.warning("Only %d of %d × %s have started; going on.", len(ready), self.count, self.job.name)
                break
            if time.monotonic() > began + self.settings.seconds:
                raise self._actors[0].no_room()
            await asyncio.sleep(POLL_SECONDS)
        self._has_begun = True
        return ready

    async def ask(self, place: int, method: str, *arguments: Any) -> Any:
        """Of the actor at that place, or while there is none, of another."""
        tries = self.settings.retries
        while True:
            ready = await self.available()
            try:
                return await (ready.get(place) or [*ready.values()][place % len(ready)]).ask(method, *arguments)
            except Gone as cause:
                if (tries := tries - 1) < 0:
                    raise Outage(f"{cause}, more often than ray.retries allows") from None

    def close(self) -> None:
        with self._lock:
            actors, self._actors, self._has_begun = self._actors, [], False
        dismiss(actors)


def cluster_size(settings: RaySettings) -> tuple[int, float]:
    """Its nodes and its GPUs."""
    connect(settings)
    import ray

    return sum(node["Alive"] for node in ray.nodes()), ray.cluster_resources().get("GPU", 0)


def require_gpus(settings: RaySettings, job: Job, count: int) -> None:
    """A cluster that others run may yet grow."""
    if settings.address == "local" and job.gpus * count > (has := cluster_size(settings)[1]):
        raise InputError(f"ray.address is local, with {has:g} GPUs, but {count} × {job.name} need {job.gpus * count}")


def dismiss(actors: Sequence[Actor]) -> None:
    if actors and sys.modules["ray"].is_initialized():
        wait([actor.submit(".end") for actor in actors if actor.started.done() and not actor.is_gone], ENDING_SECONDS)
        for actor in actors:
            actor.kill()


def user_job(
    name: str, factory: Callable[..., Any], settings: Settings, more: Callable[[Actor], Sequence[Any]] = lambda _: ()
) -> Job:
    """One that runs the user's parts. Its factory gets the settings, with the paths that the actor has, and `more`.

    It is brought the working folder's modules, the packages there that parts come from, and the files named.
    """
    own = Belongings.of(settings)
    packages = {Path(module.partition(".")[0]) for module in [*own.modules, *sys.modules] if module[:1].isalnum()}
    code = [*Path().glob("*.py"), *(file for package in packages if package.is_dir() for file in package.rglob("*.py"))]
    outside = [mirrored(file, ROOT) for file in own.files if is_outside(file)]

    def arguments(actor: Actor) -> tuple[Any, ...]:
        return own.settled(settings, actor.bring(ROOT, outside)), *more(actor)

    return Job(name, factory, arguments, files=[*code, *(file for file in own.files if not is_outside(file))])
