"""The child process of `host.Host`: it answers one request at a time, until its input ends."""

import os
import pickle
import signal
import sys
from pathlib import Path
from random import Random
from typing import Any

from upturn.envs.game.hosted.host import Crashed
from upturn.envs.game.hosted.searching import LibraryTable
from upturn.envs.game.table import Table, View
from upturn.errors import InputError
from upturn.tools import BadCall

LIBRARIES = ("gymnasium", "textarena", "textworld")


class Worker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tables: dict[int, Table] = {}

    def open(self, handle: int, kind: str, settings: dict[str, Any], moves: tuple[str | None, ...]) -> View:
        table: Table
        if kind == "story":
            from upturn.envs.game.hosted.story import StoryTable

            table = StoryTable(self.folder, **settings)
        else:
            table = _registered(settings)
        view = table.begin()
        for move in moves:
            if move is None:
                table.hand_over()
            else:
                table.play(move)
        self.tables[handle] = table
        return view

    def has(self, handle: int) -> bool:
        return handle in self.tables

    def play(self, handle: int, move: str) -> View:
        try:
            return self.tables[handle].play(move)
        except BadCall:
            raise
        except BaseException:
            del self.tables[handle]  # It may be half changed.
            raise

    def hand_over(self, handle: int) -> None:
        self.tables[handle].hand_over()

    def advice(self, handle: int, seed: int) -> str | None:
        return self.tables[handle].advice(Random(seed))

    def copy(self, handle: int, other: int) -> None:
        self.tables[other] = self.tables[handle].copy()

    def deal(self, settings: dict[str, Any]) -> tuple[View, str, tuple[str, ...]]:
        table = _registered(settings)
        try:
            return table.begin(), table.position(), table.tags
        finally:
            table.close()

    def write(self, function: str, *arguments: Any) -> Any:
        """Call a function of `writing`."""
        from upturn.envs.game.hosted import writing

        return getattr(writing, function)(self.folder, *arguments)


def _registered(settings: dict[str, Any]) -> LibraryTable:
    from upturn.envs.game.hosted import gym

    if gym.knows(settings["name"]):
        return gym.GymTable(**settings)
    from upturn.envs.game.hosted.arena import ArenaTable

    return ArenaTable(**settings)


def serve(folder: Path) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    worker = Worker(folder)
    while requests.peek(1):
        verb, arguments, seconds, finished = pickle.load(requests)
        signal.setitimer(signal.ITIMER_REAL, seconds)  # Nothing handles the alarm, so it ends even a loop in C.
        reply: tuple[Any, Exception | None]
        try:
            for handle in finished:
                if table := worker.tables.pop(handle, None):
                    table.close()
            reply = getattr(worker, verb)(*arguments), None
        except (BadCall, InputError) as error:
            reply = None, error
        except (Exception, SystemExit) as error:
            reply = None, Crashed(f"{type(error).__name__}: {error!s:.200}")
            if isinstance(error, ModuleNotFoundError) and error.name in LIBRARIES:
                reply = None, InputError(f"env.game needs {error.name}; install upturn's extra [game]")
        signal.setitimer(signal.ITIMER_REAL, 0)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
