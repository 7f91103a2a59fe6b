"""The repeated prisoner's dilemma, with its payoffs and the names of its choices drawn anew for each task."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, Literal

from pydantic import Field

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.repeated import RepeatedTable, Rounds
from upturn.parts import Options

COOPERATE, DEFECT = 0, 1
NAMED = ("cooperate", "defect")
NEUTRAL = ("red", "blue", "green", "black", "white", "yellow", "brown", "pink", "orange", "purple", "gold", "silver")
NAMED_SHARE = 0.1
# The first choice, the choices after the rounds CC, CD, DC and DD (the agent's letter first), and how it is told.
Strategy = tuple[int, tuple[int, int, int, int], str]
STRATEGIES: dict[str, Strategy] = {
    "cooperator": (0, (0, 0, 0, 0), "always chooses {0}"),
    "defector": (1, (1, 1, 1, 1), "always chooses {1}"),
    "alternator": (0, (1, 0, 1, 0), "starts with {0} and then changes every round"),
    "tit_for_tat": (0, (0, 0, 1, 1), "starts with {0} and then copies your last choice"),
    "suspicious": (1, (0, 0, 1, 1), "starts with {1} and then copies your last choice"),
    "grim": (0, (0, 1, 1, 1), "chooses {0} until you choose {1}, and then {1} for good"),
    "pavlov": (0, (0, 1, 1, 0), "starts with {0}, and later chooses it only if you both last chose the same"),
}
LEVELS = {
    "easy": ("cooperator", "defector", "alternator"),
    "medium": ("tit_for_tat", "grim"),
    "hard": ("suspicious", "pavlov"),
}


class DilemmaSettings(Options):
    rounds: int = Field(4, ge=1, le=200)
    framing: Literal["mixed", "named", "neutral"] = "mixed"


class Dilemma(RepeatedTable):
    def __init__(self, setup: Mapping[str, Any], rounds: int, rival: str, seed: int) -> None:
        self.payoffs = tuple(setup["payoffs"])  # The agent's for CC, CD, DC and DD.
        # Where the opponent has no script, the mark to reach is set by one that punishes for good.
        strategy = self.strategy = STRATEGIES[setup.get("strategy", "grim")]
        super().__init__(setup["names"], rounds, rival, lambda played: _choice(strategy, played), seed)
        best, _ = _best(strategy, self.payoffs, strategy[0], rounds)
        self.target = best if rival == "scripted" else rounds * self.payoffs[0]

    def introduction(self) -> str:
        (good, bad), (reward, sucker, temptation, punishment) = self.names, self.payoffs
        habit = f"The opponent {self.strategy[2].format(good, bad)}. " if self.rival == "scripted" else ""
        return (
            f"In each of {self.length} rounds, choose {' or '.join(sorted(self.names))}. Both {good}: {reward} points "
            f"each. Both {bad}: {punishment} each. Otherwise {bad} gets {temptation} and {good} gets {sucker}. "
            f"{habit}Get at least {self.target} points."
        )

    def payoff(self, own: int, other: int) -> float:
        return float(self.payoffs[2 * own + other])

    def standing(self) -> tuple[bool, float]:
        points = sum(self.payoff(*pair) for pair in self.rounds)
        return points >= self.target, points / self.target

    def tallies(self) -> dict[str, float]:
        return {
            "cooperation": self.share(lambda own, _: own == COOPERATE),
            "opponent_cooperation": self.share(lambda _, other: other == COOPERATE),
            "mutual_cooperation": self.share(lambda own, other: own == other == COOPERATE),
        }

    def advice(self, rng: Random) -> str:
        if self.rival == "scripted":
            left = self.length - len(self.rounds)
            return self.names[_best(self.strategy, self.payoffs, self.script(self.rounds), left)[1]]
        if self.rival == "random":
            return self.names[DEFECT]
        return self.names[self.rounds[-1][1] if self.rounds else COOPERATE]


class PrisonersDilemma(SeededGame[DilemmaSettings]):
    Settings = DilemmaSettings
    rules = "You and an opponent choose at the same time."
    one_word_moves = True

    def deal(self, level: str, seed: int) -> Deal:
        rival, rng = self.options.rival, Random(seed)
        while True:
            sucker, punishment, reward, temptation = sorted(rng.sample(range(10), 4))
            if 2 * reward > temptation + sucker:  # Or taking turns to defect would beat cooperating.
                break
        named = rng.random() < {"mixed": NAMED_SHARE, "named": 1, "neutral": 0}[self.own.framing]
        setup: dict[str, Any] = {
            "payoffs": [reward, sucker, temptation, punishment],
            "names": list(NAMED) if named else rng.sample(NEUTRAL, 2),
        }
        setup |= {"strategy": rng.choice(LEVELS[level])} if rival == "scripted" else {}
        table, moves = Dilemma(setup, self.own.rounds, rival, seed), []
        for _ in range(self.own.rounds if rival == "scripted" else 0):
            moves.append(table.advice(rng))
            table.play(moves[-1])
        tags = (level if rival == "scripted" else rival, "named" if named else "neutral")
        return Deal(table.introduction(), setup, setup, moves, tags, family=setup | {"names": None})

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Dilemma:
        return Dilemma(setup, self.own.rounds, self.options.rival, seed)


def _choice(strategy: Strategy, rounds: Rounds) -> int:
    return strategy[1][2 * rounds[-1][0] + rounds[-1][1]] if rounds else strategy[0]


@cache
def _best(strategy: Strategy, payoffs: tuple[int, ...], other: int, left: int) -> tuple[int, int]:
    """The most points that so many rounds can give, and the choice to begin with, if the opponent's next is `other`."""
    if not left:
        return 0, COOPERATE
    totals = [
        payoffs[2 * own + other] + _best(strategy, payoffs, _choice(strategy, [(own, other)]), left - 1)[0]
        for own in (COOPERATE, DEFECT)
    ]
    return max(totals), totals.index(max(totals))
