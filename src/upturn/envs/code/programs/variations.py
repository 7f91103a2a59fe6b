"""More tests for a task that a model made up: its examples' arguments are varied, and its program says the rest."""

from contextlib import suppress
from random import Random
from typing import Any

from upturn.envs.code.programs.judge import Judge, literal_cases
from upturn.envs.code.programs.suites import Suite, as_case
from upturn.envs.code.talk import Failure, Talk
from upturn.hashing import seed_of

DRAWS = 12
MAX_TEST_CHARS = 2000


def varied_tests(suite: Suite, program: str, judge: Judge) -> list[str]:
    """Empty unless some result is new, since a program that only repeats the examples' results must fail."""
    cases, rng = literal_cases(suite), Random(seed_of(suite.tests))
    tests: dict[str, Any] = {}
    if not cases:
        return []
    with Talk(judge.sandbox, "player", judge.seconds) as player:
        with suppress(Failure):
            player.ask("load", "", program)
        for case in rng.choices(cases, k=DRAWS):
            arguments = [_varied(argument, rng) for argument in case.arguments]
            with suppress(Failure, ValueError):
                value = player.ask("call", case.name, arguments, case.keywords)
                written = [*map(repr, arguments), *(f"{key}={item!r}" for key, item in case.keywords.items())]
                test = f"assert {case.name}({', '.join(written)}) == {value!r}"
                # Equally right programs round floats differently.
                if len(test) < MAX_TEST_CHARS and as_case(test, suite.names) and not isinstance(value, float):
                    tests[test] = value
    is_new = any(all(value != case.expected for case in cases) for value in tests.values())
    return [test for test in tests if test not in suite.tests] if is_new else []


def _varied(value: Any, rng: Random) -> Any:
    """Of the same type and sign, so that it is likely to be an input that the question allows."""
    if type(value) is int:
        return value + rng.randint(0, 9) * (-1 if value < 0 else 1)
    if isinstance(value, str):
        return "".join(rng.choices(value, k=rng.randint(1, len(value) + 2))) if value else value
    if isinstance(value, list | tuple):
        return type(value)(_varied(item, rng) for item in value)
    if isinstance(value, dict):
        return {key: _varied(item, rng) for key, item in value.items()}
    return value
