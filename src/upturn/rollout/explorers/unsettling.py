from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from upturn.engines.actions import THINK_CLOSE, THINK_OPEN
from upturn.engines.sampler import Request, Sample
from upturn.hashing import seed_of
from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.explorers._trees import surprise
from upturn.rollout.play import Play
from upturn.rollout.speakers import Relay


class Unsettling(Explorer):
    """End thinking once its uncertainty stops changing, and draw a turn again if it is as sure as the last (T2PO)."""

    turn_signals: ClassVar[frozenset[str]] = frozenset({"redrawn_tokens", "broken_off"})

    change: NonNegativeFloat = 0.3  # Of the mean surprise, from one turn to the next. Less has the turn drawn again.
    retries: NonNegativeInt = 2
    thinking_tokens: PositiveInt = 450
    window: PositiveInt = 20  # Tokens.
    settled: NonNegativeFloat = 0.02  # The mean change of surprise from token to token, over the window.

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        return await exploration.play(range(exploration.size), speaker=_Watched(exploration.speaker, self))

    def enough(self, logprobs: tuple[float, ...]) -> int | None:
        """After how many of these thinking tokens to stop. It never looks ahead, so the rest can be thrown away."""
        changes = [abs(after - before) for before, after in pairwise(logprobs)]
        for count in range(1, len(logprobs)):
            has_settled = count > self.window and fmean(changes[count - 1 - self.window : count - 1]) < self.settled
            if has_settled or count == self.thinking_tokens:
                return count
        return None


@dataclass(frozen=True)
class _Watched(Relay):
    options: Unsettling

    async def __call__(self, play: Play, request: Request) -> Sample:
        if play.turns and play.turns[-1].signals.get("broken_off"):
            return await self.inner(play, request)
        sample, redrawn = await self.inner(play, request), 0
        for retry in range(self.options.retries if play.turns else 0):
            if not 0 < abs(-fmean(sample.logprobs or [0.0]) - surprise(play.turns[-1])) < self.options.change:
                break
            redrawn += len(sample.ids)
            sample = await self.inner(play, replace(request, seed=seed_of(request.seed, retry)))
        return self._stopped(replace(sample, signals={"redrawn_tokens": float(redrawn)}), play, request)

    def _stopped(self, sample: Sample, play: Play, request: Request) -> Sample:
        renderer = play.arena.renderer
        opened = renderer.is_thinking(request.prompt)
        if not (opened or renderer.decode(sample.ids).lstrip().startswith(THINK_OPEN)) or not sample.logprobs:
            return sample
        count = self.options.enough(sample.logprobs)
        if count is None or THINK_CLOSE in renderer.decode(sample.ids[:count]):
            return sample
        return replace(
            sample, ids=sample.ids[:count], logprobs=sample.logprobs[:count], then=renderer.control(THINK_CLOSE)
        )
