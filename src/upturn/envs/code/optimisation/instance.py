"""One episode of improving a program under a budget of evaluations. The best one so far is what counts."""

from copy import copy

from upturn.envs import Instance
from upturn.envs.code.optimisation.challenge import Score
from upturn.envs.code.optimisation.scoring import Instances, Scorer, challenge_of
from upturn.envs.code.options import CodeOptions
from upturn.envs.code.text import edited, program_in
from upturn.hashing import digest
from upturn.records import Message, Task, Verdict
from upturn.threads import run_detached
from upturn.tools import Observation, Tool, tool

GOOD_ENOUGH = 0.95  # Of the way from the baseline to the known solution.


class OptimisationInstance(Instance):
    def __init__(self, task: Task, options: CodeOptions, scorer: Scorer) -> None:
        self.task, self.options, self.scorer = task, options, scorer
        self.challenge = challenge_of(**task.input)
        self.program = self.challenge.baseline
        self.best = 0.0  # Its quality on the practice instances.
        self.detail = "Evaluate a program first."
        self.evaluations = self.improvements = self.errors = self.stalled = 0

    async def opening(self) -> list[Message]:
        start = f"The {self.challenge.unit} to beat is {self.task.reference['practice'][0]:.4g}."
        return [
            {"role": "system", "content": f"Write Python. You have {self.options.evaluations} evaluations."},
            {"role": "user", "content": f"{self.task.question}\n{start}"},
        ]

    @property
    def tools(self) -> list[Tool]:
        return [each for each in super().tools if each.name != "edit" or self.challenge.is_shown]

    @tool
    def evaluate(self, program: str) -> Observation:
        """Score a program."""
        program = program_in(program)
        score = self._score(program, "practice")
        gain = max((quality := self._quality(score, "practice")) - self.best, 0.0)
        self.evaluations, self.stalled = self.evaluations + 1, 0 if gain else self.stalled + 1
        if gain:
            self.program, self.best, self.improvements = program, self.best + gain, self.improvements + 1
        if isinstance(score, str):
            text, self.errors = f"Failed: {score}", self.errors + 1
        else:
            text = f"{self.challenge.unit} {score.value:.4g}: {'kept' if gain else 'no better'}."
        self.detail = text if isinstance(score, str) else score.detail
        done = self.evaluations == self.options.evaluations or self.stalled == self.options.patience
        marks = {"evaluated": 1.0, "ran": float(not isinstance(score, str)), "improved": float(gain > 0)}
        return Observation(text, done, {"gain": gain, "quality": quality, **marks})

    @tool
    def edit(self, old: str, new: str) -> Observation:
        """Score the best script with this change."""
        return self.evaluate(edited(self.program, old, new))

    @tool
    def inspect(self) -> str:
        """See where the last one did worst."""
        return self.detail

    @tool
    def submit(self, program: str = "") -> Observation:
        """Hand in this or the best one."""
        self.program = program_in(program) or self.program
        return Observation("Submitted.", done=True)

    async def verdict(self) -> Verdict:
        quality, is_own = 0.0, self.program != self.challenge.baseline
        if is_own:
            quality = self._quality(await run_detached(lambda: self._score(self.program, "hidden")), "hidden")
        success = quality >= GOOD_ENOUGH
        counts = {name: float(getattr(self, name)) for name in ("evaluations", "improvements", "errors")}
        signals = {"partial": 1.0 if success else quality, "quality": quality, **counts}
        return Verdict(success, signals, digest(self.program) if is_own else None)

    async def snapshot(self) -> Instance:
        return copy(self)

    def _score(self, program: str, instances: Instances) -> Score | str:
        return self.scorer.score(self.task.input["kind"], self.task.input["seed"], program, instances)

    def _quality(self, score: Score | str, instances: Instances) -> float:
        """0 for the baseline or worse, 1 for the known solution, and more for a better one."""
        baseline, known = self.task.reference[instances]
        return 0.0 if isinstance(score, str) else max(float((score.value - baseline) / (known - baseline)), 0.0)
