from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from upturn.models import NamedModel
from upturn.settings import EvaluationSettings
from upturn.synthesis import SynthesisStep, Workshop
from upturn.tasks import PROPOSED, TaskSet


class Difficulty(SynthesisStep):
    """Keep the tasks that a solver gets right in a share of its tries from `low` to `high`."""

    needs: ClassVar[frozenset[str]] = frozenset({"episodes"})

    model: NamedModel | None = None  # None: the model that training starts from.
    tries: PositiveInt = 4
    temperature: PositiveFloat = 1.0  # An endpoint has its own, in its options.
    low: float = Field(0.01, ge=0, le=1)
    high: float = Field(0.99, ge=0, le=1)
    of: Literal["train", "proposals"] = "train"

    @model_validator(mode="after")
    def _can_keep_something(self) -> Self:
        if not any(self.low <= wins / self.tries <= self.high for wins in range(self.tries + 1)):
            raise ValueError(f"no share of {self.tries} tries lies from {self.low:g} to {self.high:g}")
        return self

    def __call__(self, found: TaskSet, workshop: Workshop) -> TaskSet:
        from upturn.evaluation.policies import evaluate

        tried = found.split("train") if self.of == "train" else [t for t in found.tasks if t.origin == PROPOSED]
        sampling = EvaluationSettings(samples=self.tries, temperature=self.temperature)
        settings = workshop.settings.model_copy(update={"evaluation": sampling})
        reasons = {}
        play = partial(evaluate, label="difficulty", environment=workshop.environment)
        for group in play(settings, self.model, tried, workshop.assets) if tried else ():
            if not (verdicts := [episode.verdict.success for episode in group.episodes if episode.verdict]):
                reasons[group.task.id] = "difficulty is unknown"
            elif not self.low <= (rate := fmean(verdicts)) <= self.high:
                reasons[group.task.id] = "too hard" if rate < self.low else "too easy"
        dropped = found.dropped.copy()
        dropped.update(reasons.values())
        return replace(found, tasks=[task for task in found.tasks if task.id not in reasons], dropped=dropped)
