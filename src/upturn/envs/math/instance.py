"""One episode with a problem: run code, or have a candidate checked, and answer."""

import re
from collections.abc import Callable
from copy import copy
from fractions import Fraction
from itertools import pairwise

from upturn.envs import Instance
from upturn.envs.math.answers import final, marked, number, numbers_in
from upturn.envs.math.arithmetic import LITERAL
from upturn.envs.math.matching import Match, match_exactly
from upturn.envs.math.running import Runner
from upturn.envs.math.targets import closeness, expression_in, fault_in
from upturn.records import Message, Task, Verdict
from upturn.threads import run_detached
from upturn.tools import NotHeard, Observation, tool

FENCED = re.compile(r"```(?:python|py)[ \t]*\n(.*?)```", re.DOTALL)


class _Answering(Instance):
    instruction: str

    def __init__(self, task: Task) -> None:
        self.task = task
        self.given: str | None = None
        self.runs = self.failures = 0

    async def opening(self) -> list[Message]:
        return [{"role": "system", "content": self.instruction}, {"role": "user", "content": self.task.question}]

    async def hear(self, text: str) -> Observation:
        if marked(text) is None:
            raise NotHeard
        return self._take(text)

    async def snapshot(self) -> Instance:
        return copy(self)

    def _take(self, text: str) -> Observation:
        self.given = text
        return Observation(final(text)[:200], done=True)  # The episode is over: only people see this.

    def _count(self, seen: Observation) -> Observation:
        self.runs, self.failures = self.runs + 1, self.failures + ("tool_error" in seen.signals)
        return seen

    def _verdict(self, match: Match, near: float) -> Verdict:
        counts = {"answered": self.given is not None, "tool_calls": self.runs, "tool_errors": self.failures}
        signals = {name: float(value) for name, value in counts.items()}
        return Verdict(match.right, {**signals, "partial": 1.0 if match.right else near}, match.vote)


class Solving(_Answering):
    instruction = "Solve the problem."

    def __init__(self, task: Task, run: Runner, match: Callable[[str, str], Match], program: str) -> None:
        super().__init__(task)
        self.run, self.program = run, program
        self.match = match_exactly if task.input.get("match") == "exact" else match
        self.code = self.printed = ""

    @tool
    async def python(self, code: str) -> Observation:
        """Run code."""
        seen = self._count(await self.run(code.strip("\n")))
        self.code, self.printed = code, "" if "tool_error" in seen.signals else seen.text
        return seen

    @tool
    async def answer(self, text: str) -> Observation:
        """Give the result."""
        return self._take(text)

    async def hear(self, text: str) -> Observation:
        """Models that were tuned on mathematics write fenced code, and end with a boxed answer."""
        blocks = list(FENCED.finditer(text)) if text.count("```") < 100 else []
        if blocks and marked(text[blocks[-1].end() :]) is None:
            return await self.python("\n".join(block[1] for block in blocks))
        return await super().hear(text)

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        if (given := self.given) is None:
            return self._verdict(Match(False, None), 0.0)
        match = await run_detached(lambda: self.match(str(self.task.reference), given))
        return self._verdict(match, _likeness(self.code, self.program) / 2 if self._repeats_output() else 0.0)

    async def as_reference(self) -> str | None:
        """A number that the last program worked out, and did not merely hold."""
        value = number(given := final(self.given or ""))
        if value is None or not self._repeats_output() or abs(value) in map(number, LITERAL.findall(self.code)):
            return None
        return str(value) if value.denominator == 1 else given

    def _repeats_output(self) -> bool:
        value = number(final(self.given or ""))
        return value is not None and any(abs(value - seen) <= abs(seen) / 10**9 for seen in _values(self.printed))


class Proving(_Answering):
    instruction = "Answer with an expression that uses each number once."

    @tool
    async def check(self, expression: str) -> Observation:
        """Have it checked."""
        fault = fault_in(expression_in(expression), self.task.input["numbers"], self.task.input["target"])
        return self._count(Observation(f"Error: {fault}", signals={"tool_error": 1.0}) if fault else Observation("OK"))

    @tool
    async def answer(self, text: str) -> Observation:
        """Give the result."""
        return self._take(text)

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        statement = expression_in(self.given or ""), self.task.input["numbers"], self.task.input["target"]
        return self._verdict(Match(fault_in(*statement) is None, None), closeness(*statement))


def _values(text: str) -> list[Fraction]:
    return [value for value in map(number, numbers_in(text.replace(",", " "))) if value is not None]


def _likeness(code: str, program: str) -> float:
    """The Jaccard similarity of their pairs of tokens."""
    ours, theirs = (set(pairwise(["", *re.findall(r"[\w.]+|\S", text), ""])) for text in (code, program))
    return len(ours & theirs) / len(ours | theirs) if program else 0.0
