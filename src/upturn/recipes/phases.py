"""Phases: stretches of steps with parts of their own. They count steps and never rounds."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, PrivateAttr

from upturn.parts import Options, Part
from upturn.settings import SlotChanges

MAX_HISTORY = 1000
STATE = ("sampled", "passed", "steps", "first", "last")


class Stall(Options):
    """It holds when the last `window` steps earn no more than the ones before, and their entropy has fallen."""

    window: int = Field(5, ge=1, le=MAX_HISTORY // 2)
    gain: float = 0.01  # Of the mean reward.
    entropy_share: NonNegativeFloat | None = 0.8  # Of that of the phase's first window. None: whatever it is.


class Phase(SlotChanges):
    steps: PositiveInt | None = None  # At most.
    until: Stall | None = None
    rate_factor: PositiveFloat = 1.0  # Of the learning rate.
    # At its start: a fresh optimizer, the policy as it is now for a reference, the weights with which RL began.
    reset: list[Literal["optimizer", "reference", "weights"]] = []

    @property
    def shortest(self) -> int | None:
        """In steps. None: it never ends."""
        return min(filter(None, [self.steps, 2 * self.until.window if self.until else None]), default=None)


class Progress(Part):
    """Where a run stands in its phases. After the last, if that ends, the first comes again."""

    _sampled: int = PrivateAttr(0)  # Tokens, in all phases.
    _passed: int = PrivateAttr(0)
    _steps: int = PrivateAttr(0)  # Of this phase.
    _first: list[float] = PrivateAttr(default_factory=list)  # Its earliest entropies,
    _last: list[list[float]] = PrivateAttr(default_factory=list)  # and its latest rewards and entropies.

    @property
    def sampled(self) -> int:
        return self._sampled

    def number(self, phases: Sequence[Phase]) -> int:
        return self._passed % len(phases)

    def observe(self, metrics: Mapping[str, float]) -> None:
        self._steps += 1
        self._sampled += int(metrics.get("tokens/sampled", 0))
        self._first = [*self._first, metrics.get("entropy", 0.0)][:MAX_HISTORY]
        self._last = [*self._last, [metrics.get("reward", 0.0), metrics.get("entropy", 0.0)]][-MAX_HISTORY:]

    def is_over(self, phases: Sequence[Phase]) -> bool:
        phase = phases[self.number(phases)]
        if phase.steps and self._steps >= phase.steps:
            return True
        if not (stall := phase.until) or self._steps < 2 * (size := stall.window):
            return False
        rewards, entropies = zip(*self._last[-2 * size :], strict=True)
        share = stall.entropy_share
        has_narrowed = share is None or fmean(entropies[size:]) <= share * fmean(self._first[:size])
        return has_narrowed and fmean(rewards[size:]) - fmean(rewards[:size]) < stall.gain

    def advance(self) -> None:
        self._passed, self._steps, self._first, self._last = self._passed + 1, 0, [], []

    def state(self) -> dict[str, Any]:
        return {key: getattr(self, f"_{key}") for key in STATE}

    def restore(self, state: dict[str, Any]) -> None:
        for key in STATE:
            setattr(self, f"_{key}", state[key])


def reachable(phases: Sequence[Phase], steps: int) -> tuple[int, int]:
    """How many of the phases a run of so many steps may enter, and how many it may leave."""
    entered, begun = 1, 0
    while (shortest := phases[entered - 1].shortest) and (begun := begun + shortest) < steps:
        if entered == len(phases):
            return entered, entered
        entered += 1
    return entered, entered - 1
