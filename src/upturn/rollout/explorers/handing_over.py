from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from upturn.engines.sampler import Request, Sample
from upturn.models import NamedModel
from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.play import Play, Speaker
from upturn.rollout.script import Script
from upturn.rollout.speakers import ChatSpeaker, Relay


class HandingOver(Explorer):
    """A guide plays the turns before one that is drawn by lot, or those after it, and the policy the rest (RLGF)."""

    turn_signals: ClassVar[frozenset[str]] = frozenset({"guide"})

    guide: NamedModel | None = None  # None: the environment's teacher, who after the policy starts from its first call.
    plays: Literal["start", "end"] = "start"

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"forks"} if self.guide else {"forks", "teacher"})

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        guide, policy = _Guide(ChatSpeaker(self.guide) if self.guide else Script()), exploration.speaker
        trunk = await exploration.episode("trunk", speaker=guide if self.plays == "start" else policy)
        turn = exploration.rng.randrange(len(trunk.turns) or 1)
        speaker = policy if self.plays == "start" else _Once(policy, turn, guide)
        forks = (exploration.fork(trunk, turn, number, speaker=speaker) for number in range(exploration.size))
        return [replace(trunk, aside=True), *await exploration.gather(forks)]


class _Guide(Relay):
    async def __call__(self, play: Play, request: Request) -> Sample:
        return replace(await self.inner(play, request), given=True, signals={"guide": 1.0})


@dataclass(frozen=True)
class _Once(Relay):
    turn: int
    afterwards: Speaker

    async def __call__(self, play: Play, request: Request) -> Sample:
        return await (self.inner if len(play.turns) == self.turn else self.afterwards)(play, request)
