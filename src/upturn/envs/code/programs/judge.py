"""Whether a program passes each test. Its sandbox gets one input at a time, and never an expected value."""

import math
import reprlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from upturn.envs.code.memo import Memo
from upturn.envs.code.programs.suites import Case, Suite, as_case
from upturn.envs.code.talk import Ended, Failure, Talk
from upturn.envs.code.text import clipped, steady
from upturn.hashing import digest
from upturn.sandboxes import Sandbox

TOLERANCE = 1e-6  # For a script's numbers, where the expected one has a decimal point.
MAX_VALUE_CHARS = 300
BRIEF = reprlib.Repr()
vars(BRIEF).update({name: 20 for name in vars(BRIEF) if name.startswith("max")}, maxlevel=4, maxstring=200)


@dataclass(frozen=True)
class Result:
    fault: str | None  # None: it passed.
    printed: str = ""
    given: str = ""  # A hash of the program's answer.


class Judge:
    def __init__(self, sandbox: Sandbox, seconds: float) -> None:
        self.sandbox, self.seconds = sandbox, seconds
        self._known: Memo[list[Result]] = Memo()

    def results(self, suite: Suite, program: str) -> list[Result]:
        """The visible tests come first, so what a program says in them can tell nothing of the others."""
        if not program.strip():
            return [Result("the program is empty")] * len(suite.tests)
        key = digest(suite.tests, suite.names, suite.setup, suite.prelude, suite.as_json, program)
        return self._known.get(key, partial(self._run, suite, program))

    def passed(self, suite: Suite, program: str) -> int:
        return sum(result.fault is None for result in self.results(suite, program))

    def _run(self, suite: Suite, program: str) -> list[Result]:
        results: list[Result] = []
        with ExitStack() as stack:
            player = stack.enter_context(Talk(self.sandbox, "player", self.seconds))
            try:
                for test in self._prepared(suite, program, player, stack):
                    try:
                        fault = test()
                    except Ended:
                        raise
                    except Failure as failure:
                        fault = str(failure)
                    results.append(Result(fault, player.printed, digest(_shown(player))))
            except Failure as failure:
                results += [Result(str(failure))] * (len(suite.tests) - len(results))
        return results

    def _prepared(self, suite: Suite, program: str, player: Talk, stack: ExitStack) -> Iterator[Callable[[], Any]]:
        if suite.is_script:
            return (partial(_script, player, program, *test) for test in suite.tests)
        is_completion = suite.prelude and program[0].isspace()  # A body alone, as HumanEval's samples are.
        player.ask("load", *(("", f"{suite.prelude}\n{program}") if is_completion else (suite.prelude, program)))
        if cases := literal_cases(suite):
            return (partial(_case, player, case, suite.as_json) for case in cases)
        referee = stack.enter_context(Talk(self.sandbox, "referee", self.seconds))
        if fault := _refereed(player, referee, suite.names, suite.setup):
            raise Failure(fault)
        return (partial(_refereed, player, referee, [], test) for test in suite.tests)


def literal_cases(suite: Suite) -> list[Case] | None:
    """The tests, if all are so plain that no referee is needed."""
    cases = [case for test in suite.tests if (case := as_case(test, suite.names))]
    return cases if len(cases) == len(suite.tests) else None


def _script(player: Talk, program: str, given: str, expected: str) -> str | None:
    output = player.ask("script", program, given)
    return None if isinstance(output, str) and same_output(output, expected) else f"got {_shown(player)}"


def same_output(output: str, expected: str) -> bool:
    """Word by word, whatever the spaces between."""
    found, wanted = output.split(), expected.split()
    return len(found) == len(wanted) and all(a == b or _are_close(a, b) for a, b in zip(found, wanted, strict=True))


def _are_close(found: str, wanted: str) -> bool:
    try:
        return "." in wanted and math.isclose(float(found), float(wanted), rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    except ValueError:
        return False


def _case(player: Talk, case: Case, as_json: bool) -> str | None:
    value = player.ask("call", case.name, case.arguments, case.keywords)
    return None if value == case.expected or (as_json and _alike(value, case.expected)) else f"got {_shown(player)}"


def _alike(value: Any, expected: Any) -> bool:
    if isinstance(expected, list) and isinstance(value, list | tuple):
        return len(value) == len(expected) and all(map(_alike, value, expected))
    return bool(value == expected)


def _refereed(player: Talk, referee: Talk, names: list[str], source: str) -> str | None:
    said, player.last = referee.send([names, source]), {}
    while "ask" in said:
        said = referee.send(player.send(said["ask"]))
    if "error" not in said:
        return None
    if player.last and ("error" in player.last or said["kinds"][0] == "AssertionError"):
        player.value()  # Raises the program's own error, if that was its last reply.
        return f"got {_shown(player)}"
    return steady(said["error"])


def _shown(player: Talk) -> str:
    try:
        return clipped(steady(BRIEF.repr(player.value())), MAX_VALUE_CHARS)
    except Failure as failure:
        return str(failure)
    except ValueError:  # Python prints no number of over 4,300 digits.
        return "a huge number"
