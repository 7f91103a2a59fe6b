"""Explorers: which episodes a task gets."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from upturn.parts import Part
from upturn.records import Episode, Group, Task
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.rollout.exploration import Exploration
    from upturn.training.context import Context


class Explorer(Part):
    """Define `__call__`, or `groups` if a task gets several. Neither may change its state.

    One that forks `needs` "forks", and one whose episodes have turns that were not sampled `gives` "written_turns".
    """

    package: ClassVar[str] = __name__
    signals: ClassVar[frozenset[str]] = frozenset()  # Those that it adds to verdicts,
    turn_signals: ClassVar[frozenset[str]] = frozenset()  # and to turns.
    runs_the_policy: ClassVar[bool] = False  # Itself, and not through the sampler. It cannot then play beside training.
    needs_fresh_episodes: ClassVar[bool] = False  # Nor can one that must `observe` a step before it plays the next.

    async def __call__(self, exploration: "Exploration") -> list[Episode]:
        raise NotImplementedError(f"{type(self).__name__} defines neither __call__ nor groups")

    async def groups(self, exploration: "Exploration") -> list[Group]:
        """Episodes are compared only within a group."""
        return [Group(exploration.task, tuple(await self(exploration)))]

    def prepare(self, context: "Context") -> None:
        """It is called once, before `load`."""

    def tasks(self, training: Sequence[Task]) -> Sequence[Task]:
        """Those among which the curriculum chooses."""
        return training

    def unfinished(self) -> Sequence[str]:
        """The ids of tasks that a step takes before the curriculum chooses the rest."""
        return ()

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        """Learn from a finished step."""

    def reason_to_wait(self) -> str:
        """Why a schedule should not train now, if it should not."""
        return ""

    def after_update(self, context: "Context") -> None:
        """Take note of the policy's new weights."""

    @property
    def importance_cap(self) -> float | None:
        """For the turns that it takes from earlier policies."""
        return None
