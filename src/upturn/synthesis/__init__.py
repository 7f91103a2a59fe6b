"""Steps that add to the tasks of any environment, or filter them, in the order of `synthesis.steps`."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from upturn.envs import Environment
from upturn.parts import Part, build_part
from upturn.settings import Settings
from upturn.tasks import TaskSet


@dataclass(frozen=True)
class Workshop:
    environment: Environment
    assets: Path
    settings: Settings


class SynthesisStep(Part):
    """One that plays episodes under the params' model and limits has `needs = {"episodes"}`."""

    package: ClassVar[str] = __name__

    @abstractmethod
    def __call__(self, found: TaskSet, workshop: Workshop) -> TaskSet:
        """Count what is dropped, by reason. The environment's held-out tasks must stay as they are."""


def synthesis_steps(settings: Settings) -> dict[str, SynthesisStep]:
    """By their places in the params."""
    places = {f"synthesis.steps.{number}": spec for number, spec in enumerate(settings.synthesis.steps)}
    return {place: build_part(SynthesisStep, spec, place, settings.models) for place, spec in places.items()}  # type: ignore[type-abstract]


def make_tasks(settings: Settings, environment: Environment, assets: Path) -> TaskSet:
    assets.mkdir(parents=True, exist_ok=True)
    try:
        found = environment.tasks(assets)
        for step in synthesis_steps(settings).values():
            found = step(found, Workshop(environment, assets, settings))
    finally:
        environment.close()
    return found
