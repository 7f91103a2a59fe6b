"""Repeated rock-paper-scissors. A scripted opponent has a habit, which the earlier rounds give away."""

from collections.abc import Mapping
from itertools import permutations
from pathlib import Path
from random import Random
from typing import Any

from pydantic import Field

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.repeated import RepeatedTable, Rounds
from upturn.envs.problems import Unusable
from upturn.parts import Options

NAMES = ("rock", "paper", "scissors")  # Each beats the one before it.
AGENT, OPPONENT = 0, 1
# A habit is a fixed reply to what one of the players chose so many rounds ago.
LEVELS = {"easy": (OPPONENT, 3), "medium": (AGENT, 1), "hard": (AGENT, 2)}
REPLIES = list(permutations(range(3)))
SHOWN_ROUNDS = 7
MAX_DRAWS = 100


class HandSettings(Options):
    rounds: int = Field(5, ge=1, le=1000)


class Hands(RepeatedTable):
    def __init__(self, setup: Mapping[str, Any], rounds: int, rival: str, seed: int) -> None:
        earlier = self.earlier = [(own, other) for own, other in setup.get("earlier", ())]
        habit = setup.get("habit")
        super().__init__(NAMES, rounds, rival, lambda played: _next(habit, [*earlier, *played]), seed)

    def introduction(self) -> str:
        game = f"Play {self.length} rounds of rock, paper, scissors."
        if self.rival != "scripted":
            return f"{game} Win more rounds than you lose."
        own, other = (", ".join(NAMES[pair[player]] for pair in self.earlier) for player in (AGENT, OPPONENT))
        return f"{game} The opponent has a habit, so win them all. Earlier rounds:\nYou: {own}\nOpponent: {other}"

    def payoff(self, own: int, other: int) -> float:
        return (0.0, 1.0, -1.0)[(own - other) % 3]

    def standing(self) -> tuple[bool, float]:
        lead = sum(self.payoff(*pair) for pair in self.rounds)
        return lead == self.length if self.rival == "scripted" else lead > 0, lead / self.length

    def tallies(self) -> dict[str, float]:
        chosen = [own for own, _ in self.rounds]
        shares = {name: chosen.count(place) / len(chosen) for place, name in enumerate(NAMES)}
        return shares | {"ties": self.share(lambda own, other: own == other)}

    def advice(self, rng: Random) -> str:
        return NAMES[(self.script(self.rounds) + 1) % 3] if self.rival == "scripted" else rng.choice(NAMES)


class RockPaperScissors(SeededGame[HandSettings]):
    Settings = HandSettings
    rules = "Rock beats scissors, scissors beat paper, and paper beats rock."
    one_word_moves = True

    def deal(self, level: str, seed: int) -> Deal:
        rival, rng = self.options.rival, Random(seed)
        if rival != "scripted":
            return Deal(Hands({}, self.own.rounds, rival, seed).introduction(), {}, seed, tags=(rival,))
        for _ in range(MAX_DRAWS):
            habit, earlier = [*LEVELS[level], list(rng.choice(REPLIES))], list[tuple[int, int]]()
            for number in range(SHOWN_ROUNDS):
                earlier.append(
                    (rng.randrange(3), _next(habit, earlier) if number >= LEVELS[level][1] else rng.randrange(3))
                )
            if sum(_fits([*kind, reply], earlier) for kind in LEVELS.values() for reply in REPLIES) > 1:
                continue
            setup = {"habit": habit, "earlier": [list(pair) for pair in earlier]}
            table, moves = Hands(setup, self.own.rounds, rival, seed), []
            for _ in range(self.own.rounds):
                moves.append(table.advice(rng))
                table.play(moves[-1])
            return Deal(table.introduction(), setup, setup, moves, (level,))
        raise Unusable("the habit cannot be told from another")

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Hands:
        return Hands(setup, self.own.rounds, self.options.rival, seed)


def _next(habit: Any, rounds: Rounds) -> int:
    player, ago, replies = habit
    return replies[rounds[-ago][player]]


def _fits(habit: Any, rounds: Rounds) -> bool:
    return all(_next(habit, rounds[:number]) == rounds[number][OPPONENT] for number in range(habit[1], len(rounds)))
