"""What the episodes that are played side by side have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from upturn.engines.rendering import Renderer
from upturn.envs import Environment, Instance, World
from upturn.images import images_of, with_images
from upturn.libraries import Library
from upturn.records import Message, Task
from upturn.rollout.lanes import Lanes
from upturn.settings import Blank, EpisodeSettings
from upturn.tools import Observation

Purpose = Literal["training", "evaluation", "demonstration"]


class Hosts(ABC):
    """Other processes, which hold the episodes' environments. A call to one that has died raises `Gone`."""

    retries: int  # Of an episode.

    @property
    @abstractmethod
    def machines(self) -> int: ...

    @abstractmethod
    async def available(self) -> None:
        """Wait until one can take an episode."""

    @abstractmethod
    def start(self, task: Task) -> Instance: ...

    @abstractmethod
    def close(self) -> None: ...


@dataclass(frozen=True)
class Arena:
    environment: Environment
    assets: Path
    renderer: Renderer
    limits: EpisodeSettings
    purpose: Purpose = "evaluation"
    library: Library | None = None
    blank: Blank = False  # To measure how much the policy relies on what is hidden.
    hosts: Hosts | None = None
    shared_lanes: Lanes | None = None

    @cached_property
    def lanes(self) -> Lanes:
        return self.shared_lanes or Lanes(self.limits, self.environment.queued_calls, in_waves=True)

    @cached_property
    def own_world(self) -> World:
        """In this process."""
        return self.environment.world(self.assets)

    @cached_property
    def world(self) -> World:
        return World(self.environment, self.hosts.start, self.own_world.teacher) if self.hosts else self.own_world

    def shown(self, seen: Observation, *, by_tool: bool = True) -> Observation:
        if not self.blank:
            return seen
        text = "" if self.blank is True and by_tool else seen.text
        return replace(seen, text=text, images=tuple(image.blanked() for image in seen.images))

    def shown_opening(self, messages: list[Message]) -> list[Message]:
        return [with_images(m, (own.blanked() for own in images_of(m))) for m in messages] if self.blank else messages

    @property
    def adviser(self) -> Library | None:
        """The library, if the policy may see it here."""
        return self.library if self.library and self.purpose in self.library.shown_in else None
