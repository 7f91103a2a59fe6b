import re
from dataclasses import replace
from random import Random
from typing import ClassVar

from pydantic import Field

from upturn.envs import Instance, Teacher, World
from upturn.hashing import seed_of
from upturn.records import Task, Verdict
from upturn.tools import Observation, ToolCall, tool
from upturn.wrappers import Wrapped, Wrapper, sentences

COMPLETE = "Nothing is missing."


class MissingPremise(Wrapper):
    """Some questions lack a value that they need, which the agent gets by calling `clarify` (GRIL).

    `detected` is 1 for asking at once, and falls by `discount` with each call before that. `invented` is 1 for ending
    an incomplete task without having asked, and `needless` for asking about a complete one.
    """

    signals: ClassVar[frozenset[str]] = frozenset({"incomplete", "detected", "invented", "needless"})

    share: float = Field(0.5, gt=0, le=1)  # Of the tasks whose questions have a key word.
    discount: float = Field(0.5, gt=0, le=1)

    def start(self, inner: World, task: Task) -> Instance:
        question, premise = self._withheld(inner, task)
        return _Incomplete(inner.start(replace(task, question=question)), premise, self.discount)

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        if self._withheld(inner, task)[1]:
            yield ToolCall("clarify", {"question": "What is missing?"})
        yield from inner.teacher(task, rng)

    def _withheld(self, inner: World, task: Task) -> tuple[str, str | None]:
        """The question as it is put, and what it lacks: a whole sentence if it can spare one, else one value."""
        rng = Random(seed_of("premise", task.id))
        lines = task.question.splitlines()  # A key word of a line or more is an example or a board, and no value.
        patterns = [
            rf"(?<![\w.,])(['\"]?){re.escape(word)}\1(?!\w|[.,]\d)"
            for word in inner.environment.key_words(task)
            if word and word not in lines and "\n" not in word
        ]
        once = [found[0] for p in patterns if len(found := list(re.finditer(p, task.question))) == 1]
        if not once or rng.random() >= self.share:
            return task.question, None
        value, pieces = rng.choice(once), sentences(task.question)
        place = next(n for n in range(len(pieces)) if len("".join(pieces[: n + 1])) > value.start())
        if 0 < place < len(pieces) - 1:  # The first sentence sets the scene, and the last one asks.
            return "".join(pieces[:place] + pieces[place + 1 :]), pieces[place].strip()
        vague = "some number" if value[0][0].isdigit() else "a certain one"
        return task.question[: value.start()] + vague + task.question[value.end() :], f"It is {value[0]}."


class _Incomplete(Wrapped):
    def __init__(self, inner: Instance, premise: str | None, discount: float) -> None:
        super().__init__(inner)
        self.premise, self.discount = premise, discount
        self.asked = self.ended = False
        self.calls_before = 0

    @tool
    async def clarify(self, question: str = "") -> str:
        """Ask for a fact that the task lacks."""
        self.asked = True
        return self.premise or COMPLETE

    async def call(self, call: ToolCall) -> Observation:
        seen = await super().call(call)
        self.calls_before += not self.asked
        self.ended = seen.done
        return seen

    def signals(self, verdict: Verdict) -> dict[str, float]:
        incomplete = self.premise is not None
        return {
            "incomplete": float(incomplete),
            "detected": self.discount**self.calls_before if incomplete and self.asked else 0.0,
            "invented": float(incomplete and self.ended and not self.asked),
            "needless": float(self.asked and not incomplete),
        }
