"""One episode with a problem: try programs on the visible tests, submit one."""

import re
from copy import copy
from dataclasses import replace
from typing import Any

from upturn.envs import Instance
from upturn.envs.code.programs.judge import Judge
from upturn.envs.code.programs.questions import example_of
from upturn.envs.code.programs.suites import Suite, suite_of
from upturn.envs.code.programs.variations import varied_tests
from upturn.envs.code.text import clipped, program_in
from upturn.envs.problems import Unusable
from upturn.hashing import digest
from upturn.records import Message, Task, Verdict
from upturn.threads import run_detached
from upturn.tools import Observation, tool

INSTRUCTION = "Write Python."
PASSED = "Passed."
FEW_TESTS = 10  # A trial runs so few all at once, which saves the verdict a sandbox.


class ProgramInstance(Instance):
    def __init__(self, task: Task, judge: Judge, shown_chars: int) -> None:
        self.task, self.judge, self.shown_chars = task, judge, shown_chars
        self.suite = _suite_in(task.question) if task.reference is None else Suite(**task.reference)
        self.program = self.suite.broken
        self.submitted = False

    async def opening(self) -> list[Message]:
        return [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": self.task.question}]

    @tool
    def test(self, program: str) -> Observation:
        """Try it on the examples."""
        self.program = program_in(program)
        return self._report()

    @tool
    def submit(self, program: str = "") -> Observation:
        """Hand in this or the last one."""
        self.program, self.submitted = program_in(program) or self.program, True
        # Nobody reads this but a person who has asked, and who wants the program.
        return Observation("Submitted." if self.task.reference else clipped(self.program, self.shown_chars), True)

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        suite = self.suite
        if not self.submitted:
            return Verdict(False, {"submitted": 0.0, "visible": 0.0, "partial": 0.0})
        results = await run_detached(lambda: self.judge.results(suite, self.program))
        passed = [result.fault is None for result in results]
        signals = {
            "submitted": 1.0,
            "visible": float(all(passed[: suite.visible or None])),
            "partial": max(sum(passed) - suite.already, 0) / (len(passed) - suite.already),
        }
        answer = digest([result.given for result in results]) if all(result.given for result in results) else None
        return Verdict(all(passed), signals, answer)

    async def snapshot(self) -> Instance:
        return copy(self)

    async def as_reference(self) -> Any:
        """The question's asserts are the visible tests. The hidden ones are what the program gives on like inputs."""
        suite, program = self.suite, self.program

        def made() -> Any:
            if not (self.submitted and suite.tests) or self.judge.passed(suite, program) < len(suite.tests):
                return None
            hidden = varied_tests(suite, program, self.judge)
            return replace(suite, tests=[*suite.tests, *hidden], solution=program).written() if hidden else None

        return await run_detached(made)

    def _report(self) -> Observation:
        visible = self.suite.tests[: self.suite.visible]
        if not visible:
            return Observation("There are no examples to try.")
        tried = self.suite if len(self.suite.tests) <= FEW_TESTS else replace(self.suite, tests=visible)
        results = self.judge.results(tried, self.program)[: len(visible)]
        lines, faults = [], [result.fault for result in results if result.fault is not None]
        for test, result in zip(visible, results, strict=True):
            if result.fault is not None:
                lines += [example_of(test)] * (len(visible) > 1) + [f"Failed: {result.fault}"]
            if result.printed:
                lines.append(f"Printed: {result.printed}")
        text = clipped("\n".join(lines if faults else [PASSED, *lines]), self.shown_chars)
        return Observation(text, signals={"failed_test": float(bool(faults))})


def _suite_in(question: str) -> Suite:
    """A question with no reference brings its examples as asserts, one a line."""
    try:
        suite = suite_of("\n".join(re.findall(r"\bassert [^\n`]*", question)))
    except (Unusable, RecursionError):
        return Suite([])
    return replace(suite, visible=len(suite.tests))
