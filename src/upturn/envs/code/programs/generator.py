"""The embedded problems: one-line functions to write or to repair. Only upturn's own expressions are evaluated here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from upturn.envs.code.mutation import mutations
from upturn.envs.code.programs.functions import NAMES, Function, draw_function
from upturn.envs.code.programs.questions import question_of, with_broken_program
from upturn.envs.code.programs.suites import Suite
from upturn.envs.problems import Problem
from upturn.hashing import seed_of

TESTS, DRAWS = 8, 40
REPAIR_SHARE = 0.2
WORDINGS = ["Write {0} to return {1}.", "{0} should return {1}.", "Define {0}, which gives {1}."]
RAISED = object()


@dataclass(frozen=True)
class Drawn:
    function: Function
    name: str
    cases: list[tuple[list[Any], Any]]  # Arguments, and what they give.

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.function.parameters)})"

    @property
    def expression(self) -> str:
        return self.function.expression.format(*self.function.parameters)

    @property
    def meaning(self) -> str:
        return self.function.meaning.format(*self.function.parameters)

    @property
    def tests(self) -> list[str]:
        return [f"assert {self.name}({repr(arguments)[1:-1]}) == {value!r}" for arguments, value in self.cases]

    def bugs(self, rng: Random) -> Iterator[tuple[str, list[bool]]]:
        """Other expressions in a random order, and which tests each passes."""
        choices = mutations(self.expression)
        for mutation in rng.sample(choices, len(choices)):
            run = _compiled(mutation.bad, self.function.parameters)
            yield mutation.bad, [run(arguments) == value for arguments, value in self.cases]


def draw(rng: Random, name: str) -> Drawn:
    """The results take turns, so that no constant passes many tests. The first is not an empty one."""
    while True:
        drawn = Drawn(function := draw_function(rng), name, [])
        run = _compiled(drawn.expression, function.parameters)
        by_result: dict[str, dict[str, tuple[list[Any], Any]]] = {}
        for _ in range(DRAWS):
            if (value := run(arguments := function.draw(rng))) is not RAISED:
                by_result.setdefault(repr(value), {})[repr(arguments)] = arguments, value
        ranked = [(turn, not case[1], case) for same in by_result.values() for turn, case in enumerate(same.values())]
        if len(by_result) > 1 and len(ranked) >= TESTS:
            return replace(drawn, cases=[case for *_, case in sorted(ranked, key=lambda entry: entry[:2])[:TESTS]])


def _compiled(expression: str, parameters: tuple[str, ...]) -> Callable[[list[Any]], Any]:
    function = eval(f"lambda {', '.join(parameters)}: {expression}")

    def run(arguments: list[Any]) -> Any:
        try:
            return function(*arguments)
        except (ArithmeticError, TypeError, ValueError):
            return RAISED

    return run


def generated_problems(count: int, seed: int, visible: int) -> Iterator[Problem]:
    for number in range(count):
        rng = Random(seed_of(seed, "program", number))
        drawn = draw(rng, rng.choice(NAMES))
        start, tag = f"def {drawn.signature}: return ", drawn.function.kind
        suite = Suite(drawn.tests, [drawn.name], min(visible, TESTS - 1), solution=start + drawn.expression)
        question = question_of(rng.choice(WORDINGS).format(drawn.signature, drawn.meaning), suite)
        caught = (bug for bug in drawn.bugs(rng) if not all(bug[1][: suite.visible or None]))
        if rng.random() < REPAIR_SHARE and (bug := next(caught, None)):
            suite, tag = replace(suite, broken=start + bug[0], already=sum(bug[1])), "repair"
            question = with_broken_program(question, suite.broken)
        yield Problem(question, suite.written(), tags=(tag,), family=drawn.function.expression)
