from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.engines.sampler import Request, Sample
from upturn.recipes.files import staleness_of
from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.play import Play
from upturn.rollout.speakers import Relay

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.snapshots import Snapshots


class EarlierPolicies(Explorer):
    """Each turn is taken by the policy or by one of its earlier selves, drawn by lot (AgentRL)."""

    needs: ClassVar[frozenset[str]] = frozenset({"one_policy"})

    keep: int = Field(2, ge=1, le=16)
    every: PositiveInt = 4  # Steps between snapshots. The first is the policy that RL began with.
    cap: float = Field(2.0, ge=1)  # On the importance weight of an earlier policy's token.

    _snapshots: "Snapshots" = PrivateAttr()

    @property
    def importance_cap(self) -> float:
        return self.cap

    def prepare(self, context: "Context") -> None:
        from upturn.training.snapshots import Snapshots

        spare = -(-staleness_of(context.settings.rl) // self.every)  # Episodes under way may still ask for these.
        self._snapshots = Snapshots(context.policy, self.keep + spare, self.every, lent_as="earlier")

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        versions = sorted({*list(self._snapshots.weights)[-self.keep :], exploration.context.policy.version})
        return await exploration.play(range(exploration.size), speaker=_Drawn(exploration.speaker, versions))

    def after_update(self, context: "Context") -> None:
        self._snapshots.note()

    def save(self, folder: Path) -> None:
        self._snapshots.save(folder)

    def load(self, folder: Path) -> None:
        self._snapshots.load(folder)


@dataclass(frozen=True)
class _Drawn(Relay):
    versions: list[int]  # The last is the present one.

    async def __call__(self, play: Play, request: Request) -> Sample:
        if (version := Random(f"policy {request.seed}").choice(self.versions)) == self.versions[-1]:
            return await self.inner(play, request)
        sample = await self.inner(play, replace(request, weights=f"earlier {version}"))
        return sample if sample.given else replace(sample, policy_version=version)
