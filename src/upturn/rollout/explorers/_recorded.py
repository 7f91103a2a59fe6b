"""Explorers that start from episodes which exist already."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, PrivateAttr

from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Request, Sample
from upturn.errors import InputError
from upturn.models import NamedModel
from upturn.records import Episode, Group, Task
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.play import Play, Speaker
from upturn.rollout.recordings import is_one_conversation
from upturn.rollout.script import Script
from upturn.rollout.speakers import ChatSpeaker, Relay

if TYPE_CHECKING:
    from upturn.recipes import Recipe
    from upturn.settings import Settings
    from upturn.training.context import Context

START = "the start"  # No role can have this name.


class Recorded(Explorer):
    """With no `source`, a stand-in records each task's episodes when its turn comes. It learns nothing meanwhile."""

    replays: ClassVar[bool] = True  # It follows them turn by turn.
    is_live: ClassVar[bool] = False  # It plays on in the environment, which knows only this project's tasks.

    source: str | None = Field(None, min_length=1)  # A folder with a run's Parquet files, or logs of conversations.
    stand_in: Literal["start", "teacher"] = "start"  # The policy that RL began with, or the environment's script.
    player: NamedModel | None = None  # It stands in instead.

    _stored: dict[str, Group] = PrivateAttr(default_factory=dict)

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        is_taught = self.stand_in == "teacher" and not (self.source or self.player)
        return frozenset(["teacher"] * is_taught + ["tool_loop"] * self.replays)

    def prepare(self, context: "Context") -> None:
        if self.source:
            self._read(self.source, context.settings, context.runner.renderer, [*context.tasks, *context.held_out])
        elif self.stand_in == "start" and not self.player:
            context.policy.lent[START] = context.policy.on_device(context.start_weights)

    def try_on(self, settings: "Settings", recipe: "Recipe", tasks: Sequence[Task]) -> None:
        if self.source:
            from upturn.engines.policy import load_renderer

            self._read(self.source, settings, load_renderer(settings.model), tasks)

    def tasks(self, training: Sequence[Task]) -> Sequence[Task]:
        return [group.task for group in self._stored.values()] if self.source else training

    def sources(self) -> list[str]:
        return [self.source] if self.source else []

    async def recorded(self, exploration: Exploration, count: int) -> list[Episode]:
        """At most so many, under this step's ids. None of their turns counts as sampled."""
        if self.source:
            stored = self._stored[exploration.task.id].episodes
            found = exploration.rng.sample(stored, min(count, len(stored)))
        else:
            found = await exploration.play((f"r.{n}" for n in range(count)), speaker=self._speaker(exploration))
            found = [episode for episode in found if not self.replays or is_one_conversation(episode)]
        return [_renamed(episode, exploration.name(f"r.{n}")) for n, episode in enumerate(found)]

    def _read(self, source: str, settings: "Settings", renderer: Renderer, tasks: Sequence[Task]) -> None:
        from upturn.training.stored import stored_groups

        known = {task.id for task in tasks if task.split == "train"}
        groups = stored_groups(source, settings, renderer, tasks, replayed=self.replays)
        self._stored = {group.task.id: group for group in groups if not self.is_live or group.task.id in known}
        if not self._stored:
            raise InputError(f"rl.explorer.source: {source} has no episode of this project's training tasks")

    def _speaker(self, exploration: Exploration) -> Speaker:
        if self.player:
            return ChatSpeaker(self.player)
        return Script() if self.stand_in == "teacher" else _AsAtStart(exploration.speaker)


@dataclass(frozen=True)
class _AsAtStart(Relay):
    async def __call__(self, play: Play, request: Request) -> Sample:
        return await self.inner(play, replace(request, weights=START))


def _renamed(episode: Episode, name: str) -> Episode:
    turns = [
        replace(
            turn,
            id=f"{name}/{number}",
            parent=f"{name}/{number - 1}" if number else None,
            policy_version=None,
            logprobs=None,
            temperature=1.0,
        )
        for number, turn in enumerate(episode.turns)
    ]
    return replace(episode, id=name, turns=tuple(turns), root="")
