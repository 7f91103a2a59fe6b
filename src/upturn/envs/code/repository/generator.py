"""The embedded repositories: a module of two functions, one of which has a bug, and a file of tests."""

from collections.abc import Iterator
from random import Random

from upturn.envs.code.programs.functions import NAMES
from upturn.envs.code.programs.generator import draw
from upturn.envs.code.programs.suites import Suite
from upturn.envs.problems import Problem
from upturn.hashing import seed_of

MODULE, TESTS = "lib.py", "test.py"
TEST_COMMAND = f"python {TESTS}"


def generated_problems(count: int, seed: int) -> Iterator[Problem]:
    for number in range(count):
        rng = Random(seed_of(seed, "repository", number))
        bug = None
        while bug is None:
            functions = [draw(rng, name) for name in rng.sample(NAMES, 2)]
            faulty = functions[place := rng.randrange(2)]
            bug = next((expression for expression, passed in faulty.bugs(rng) if not passed[0]), None)
        module = "".join(f"def {each.signature}: return {each.expression}\n" for each in functions)
        tests = "".join(["from lib import *\n", *(f"{each.tests[0]}\n" for each in functions)])
        line = [MODULE, place + 1, f"def {faulty.signature}: return {bug}"]
        suite = Suite([test for each in functions for test in each.tests], [each.name for each in functions])
        hints = [f"It should hold that {faulty.tests[1].removeprefix('assert ')}.", f"Line {place + 1} is wrong."]
        yield Problem(
            f"Fix {faulty.signature} in {MODULE}. It should return {faulty.meaning}.",
            {"suite": suite.written(), "hints": hints},
            {"files": {MODULE: module, TESTS: tests}, "bug": line},
            (faulty.function.kind,),
            faulty.function.expression,
        )
