"""What the episodes that are played side by side have in common."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from upturn.engines.rendering import Renderer
from upturn.envs import Environment, World
from upturn.libraries import Library
from upturn.settings import EpisodeSettings

Purpose = Literal["training", "evaluation", "demonstration"]


@dataclass(frozen=True)
class Arena:
    environment: Environment
    assets: Path
    renderer: Renderer
    limits: EpisodeSettings
    purpose: Purpose = "evaluation"
    library: Library | None = None
    blank: bool = False  # Hide what the tools say, to measure how much the policy relies on it.

    @cached_property
    def world(self) -> World:
        return self.environment.world(self.assets)

    @cached_property
    def queue(self) -> AbstractAsyncContextManager[None]:
        limit = self.environment.calls_at_once
        return asyncio.Semaphore(limit) if limit else nullcontext()

    @property
    def adviser(self) -> Library | None:
        """The library, if the policy may see it here."""
        return self.library if self.library and self.purpose in self.library.shown_in else None
