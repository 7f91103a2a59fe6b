"""Running a program on a challenge's practice instances, or on its hidden ones."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, Literal

from upturn.envs.code.memo import Memo
from upturn.envs.code.optimisation.challenge import Challenge, Score
from upturn.envs.code.optimisation.heuristics import HEURISTICS
from upturn.envs.code.optimisation.training import policy, regression
from upturn.envs.code.talk import Failure, Talk
from upturn.hashing import digest, seed_of
from upturn.sandboxes import Sandbox

KINDS: dict[str, Callable[[Random], Challenge]] = {**HEURISTICS, "regression": regression, "policy": policy}
Instances = Literal["practice", "hidden"]
SEEDED = "import random\nrandom.seed(0)\n"


def challenge_of(kind: str, seed: int) -> Challenge:
    return KINDS[kind](Random(seed))


def own_score(challenge: Challenge, program: str, seed: int, instances: Instances) -> float:
    """Only for the programs that are written in this package, which need no sandbox."""
    scope: dict[str, Any] = {"random": Random(0)}
    exec(f"{challenge.prelude}\n{program}", scope)
    rng = Random(seed_of(seed, instances))
    return challenge.measure(lambda name, rows: [scope[name](*row) for row in rows], rng).value


class Scorer:
    def __init__(self, sandbox: Sandbox, seconds: float) -> None:
        self.sandbox, self.seconds = sandbox, seconds
        self._known: Memo[Score | str] = Memo()

    def score(self, kind: str, seed: int, program: str, instances: Instances) -> Score | str:
        """Or else why there is none."""

        def run() -> Score | str:
            challenge = challenge_of(kind, seed)
            with Talk(self.sandbox, "player", self.seconds) as player:

                def ask(name: str, rows: Sequence[Sequence[float]]) -> list[float]:
                    values = player.ask("each", name, rows)
                    return [] if name == "learn" else _numbers(name, values, len(rows))

                try:
                    player.ask("load", SEEDED + challenge.prelude, program)
                    return challenge.measure(ask, Random(seed_of(seed, instances)))
                except Failure as failure:
                    return str(failure)

        return self._known.get(digest(kind, seed, program, instances), run)


def _numbers(name: str, values: Any, count: int) -> list[float]:
    is_whole = isinstance(values, list) and len(values) == count
    if not (is_whole and all(isinstance(value, int | float) and -1e300 < value < 1e300 for value in values)):
        raise Failure(f"{name} must return a finite number")
    return [float(value) for value in values]
