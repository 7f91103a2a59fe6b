"""The game environment: the wiring of its games, tasks, episodes and teacher."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import Any, ClassVar, Self

from pydantic import model_validator

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.game.catalogue import build_games
from upturn.envs.game.game import Game
from upturn.envs.game.hosted.host import WORKER, Host
from upturn.envs.game.instance import SEPARATOR, GameInstance
from upturn.envs.game.match import Match, shortened
from upturn.envs.game.options import GameOptions
from upturn.envs.game.stories.games import files_of_games
from upturn.envs.problems import Problem
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.records import Task
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

logger = logging.getLogger(__name__)
FEW_STARTS = 16  # Fewer cannot be counted on to fill three splits.
HOSTED_CALLS = 2  # The child process takes one at a time, and the next stands ready.


class GameEnvironment(GameOptions, Environment):
    """A task is a game's position, dealt from a seed. The verdict is whether the game was won."""

    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(GameOptions.model_fields) - {
        "instruction",
        "opponent_instruction",
        "move_seconds",
    }
    signals: ClassVar[frozenset[str] | None] = frozenset(
        {"partial", "return", "moves", "illegal", "opponent_errors", "rock", "paper", "scissors", "ties"}
        | {"cooperation", "opponent_cooperation", "mutual_cooperation", "partner_return"}
    )
    turn_signals: ClassVar[frozenset[str] | None] = frozenset({"reward", "progress"})

    @model_validator(mode="after")
    def _read_the_games(self) -> Self:
        try:
            self._games  # noqa: B018
        except InputError as error:
            raise ValueError(str(error)) from None
        return self

    def tasks(self, assets: Path) -> TaskSet:
        dropped: Counter[str] = Counter()
        notes: dict[str, float] = {}
        problems = (p for game in self._games.values() for p in self._problems(game, assets, dropped, notes))
        found = self.synthesised("game", problems, dropped)
        found.notes |= notes
        return found

    def start(self, task: Task, assets: Path) -> Instance:
        game = self._games[task.input["game"]]
        rules = "\n".join(filter(None, [game.rules, self.instruction]))
        return GameInstance(task, rules, partial(self.match, task, assets), hears=game.hears)

    def match(self, task: Task, assets: Path) -> Match:
        seed = task.input["seed"]
        table = self._games[task.input["game"]].table(task.input, seed, assets)
        return Match(table, seed, self.opponent_model, self.opponent_instruction)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """It follows the game at a table of its own, where the same moves bring the same replies."""
        match = self.match(task, assets)
        try:
            match.begin()
            while not match.view.over and (move := match.table.advice(rng)):
                yield ToolCall("move", {"action": move})
                match.play(move)
        finally:
            match.table.close()

    def answer(self, task: Task, text: str) -> ToolCall:
        if self._games[task.input["game"]].one_word_moves:
            text = SEPARATOR.join(re.findall(r"[^\s,;|]+", text))
        return ToolCall("move", {"action": text})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        raise InputError("a game is dealt from a seed and takes no question; `upturn show` prints the policy's games")

    def key_words(self, task: Task) -> list[str]:
        return [task.question]  # A position cannot be put in other words.

    def source_files(self) -> list[Path]:
        return files_of_games(Path(self.source)) if self.source else []

    def check(self) -> None:
        for game in self._games.values():
            game.check()

    def close(self) -> None:
        self._host.close()

    def modules(self) -> list[str]:
        own = [name.partition(":")[0] for name in self._games if ":" in name]
        return [*super().modules(), WORKER, *own]

    @property
    def shows_images(self) -> bool:
        return self.view == "image"

    @property
    def has_teacher(self) -> bool:
        return any(game.teaches for game in self._games.values())

    @property
    def calls_at_once(self) -> int | None:
        """Or the deadlines of all episodes would run while they wait for a game that hangs, or for the model."""
        if self.opponent_model:
            return self.opponent_model.concurrency
        return HOSTED_CALLS if any(game.is_hosted for game in self._games.values()) else None

    @property
    def shares(self) -> Mapping[str, float]:
        """Or a game that is cheap to deal would crowd out the others."""
        return dict.fromkeys(self._games, 1 / len(self._games)) if len(self._games) > 1 else {}

    @cached_property
    def _host(self) -> Host:
        return Host(self.move_seconds)

    @cached_property
    def _games(self) -> dict[str, Game[Any]]:
        return build_games(self, self._host)

    def _problems(
        self, game: Game[Any], assets: Path, dropped: Counter[str], notes: dict[str, float]
    ) -> Iterator[Problem]:
        lost: Counter[str] = Counter()
        deals = [(seed, deal, digest(game.name, deal.start)) for seed, deal in game.deals(assets, lost)]
        if not deals:
            raise InputError(f"env.game: {game.name} deals no task: {', '.join(lost)}")
        dropped.update(lost)
        starts = len({start for *_, start in deals})
        if by_seed := not game.holds_out_starts and starts < FEW_STARTS and len(deals) >= 2 * starts:
            notes[f"starts of {game.name}, which all splits share"] = starts
            logger.warning("%s has %d different start(s), so its test tasks differ only in seeds", game.name, starts)
        seen = set()
        for seed, deal, start in deals:
            if start in seen and not by_seed:
                dropped["repeated"] += 1
                continue
            seen.add(start)
            yield Problem(
                shortened(deal.text),
                f" {SEPARATOR} ".join(deal.solution),
                {"game": game.name, "seed": seed, **deal.setup},
                (game.name, *deal.tags),
                digest(game.name, seed if by_seed else deal.family or deal.start),
            )
