"""A game that TextArena or Gymnasium knows by an id, or a Gymnasium class of the user's."""

from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from pydantic import Field, PositiveInt

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.hosted.host import Crashed, HostedTable
from upturn.envs.problems import Unusable
from upturn.errors import InputError
from upturn.parts import Options
from upturn.tools import BadCall

TRIED_DEALS = 6  # To learn whether the teacher can win at all.


class RegisteredSettings(Options):
    arguments: dict[str, Any] = {}  # For the library's `make`.
    moves: list[str] = []  # Those to try, where the game lists none. For a discrete space, its actions' names.
    max_moves: PositiveInt = 100
    winning_return: float | None = None  # Gymnasium only.
    search_steps: int = Field(3000, ge=0, le=10**7)  # The moves that a script may try out before it chooses one.


class Registered(SeededGame[RegisteredSettings]):
    Settings = RegisteredSettings
    rules = "Play the game."
    count = 200
    has_levels = False
    holds_out_starts = False
    hears = True
    is_hosted = True

    def deal(self, level: str, seed: int) -> Deal:
        try:
            view, start, tags = self.host.request("deal", self._settings(seed))
        except Crashed as crash:
            raise InputError(f"env.game: {self.name} cannot be started with the seed {seed}: {crash}") from None
        if view.over:
            raise Unusable("it is over before the agent's first move")
        return Deal(view.text, {}, start, tags=tags)

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> HostedTable:
        return HostedTable(self.host, "registered", self._settings(seed), self.own.max_moves)

    def check(self) -> None:
        with suppress(Unusable):
            self.deal(*next(self.seeds()))

    @cached_property
    def teaches(self) -> bool:
        self.check()
        return any(self._teacher_wins(seed) for _, seed in islice(self.seeds(), TRIED_DEALS))

    def _teacher_wins(self, seed: int) -> bool:
        settings = self._settings(seed) | {"rival": self.options.opponent}  # A check asks no model.
        with closing(HostedTable(self.host, "registered", settings, self.own.max_moves)) as table:
            try:
                view = table.begin()
                while not view.over and len(table.moves) < table.limit and (move := table.advice(Random(seed))):
                    view = table.play(move)
            except (BadCall, Crashed, InputError):
                return False
            return view.won

    def _settings(self, seed: int) -> dict[str, Any]:
        return {"name": self.name, "seed": seed, "rival": self.options.rival, **self.own.model_dump()}
