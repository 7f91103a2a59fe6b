from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from upturn.errors import InputError
from upturn.parts import Options
from upturn.records import Episode, Task
from upturn.rewards._judging import Judged


class Item(Options):
    text: str = Field(min_length=1)
    weight: PositiveFloat = 1.0
    required: bool = False  # If it is not met, the later stages earn nothing.


Stage = Annotated[
    list[Annotated[Item, BeforeValidator(lambda v: {"text": v} if isinstance(v, str) else v)]], Field(min_length=1)
]


class Stages(Options):
    stages: list[Stage] = Field(min_length=1)


class Checklist(Judged):
    """Weighted yes-or-no items for each stage of a dialogue. The score is the stages' mean share of them (CM2)."""

    stages: list[Stage] = []
    key: str | None = None  # Of a task's input or reference, under which it may have stages of its own.

    @model_validator(mode="after")
    def _has_items(self) -> Self:
        if not (self.stages or self.key):
            raise ValueError("set stages, key or both")
        return self

    def __call__(self, task: Task, episode: Episode) -> float | None:
        stages = self._stages_of(task)
        if (answers := self._check(task, episode, [item.text for stage in stages for item in stage])) is None:
            return None
        earned, left = 0.0, iter(answers)
        for stage in stages:
            met = [(item, next(left)) for item in stage]
            earned += sum(item.weight * answer for item, answer in met) / sum(item.weight for item in stage)
            if any(item.required and answer < 0.5 for item, answer in met):
                break
        return earned / len(stages)

    def _stages_of(self, task: Task) -> list[list[Item]]:
        holders = (task.input, task.reference) if self.key else ()
        own = next((held[str(self.key)] for held in holders if isinstance(held, Mapping) and self.key in held), None)
        try:
            return Stages.read({"stages": own}).stages if own is not None or not self.stages else self.stages
        except InputError as error:
            raise InputError(f"the checklist under {self.key} of the task {task.question!r:.60}: {error}") from None
