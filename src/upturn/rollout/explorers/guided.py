from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

from pydantic import Field

from upturn.engines.sampler import Request, Sample
from upturn.envs.attempt import taught_calls
from upturn.records import Group, Ids
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.play import Play
from upturn.rollout.speakers import Relay


class Guided(Explorer):
    """Where a group only fails, a second one starts with the beginning of the teacher's solution (POPE).

    The shortest beginning that brings a success is taken. It is context, and never a target.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"teacher"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"guide"})

    shares: list[Annotated[float, Field(gt=0, lt=1)]] = Field([0.25, 0.5, 0.75], min_length=1)
    whole_turns: bool = False  # Otherwise the shares count tokens, and the policy may have to finish a reply.

    async def groups(self, exploration: Exploration) -> list[Group]:
        task, arena, size = exploration.task, exploration.arena, exploration.size
        groups = [Group(task, tuple(await exploration.play(range(size))))]
        if _is_solved(groups[0]):
            return groups
        tools, calls = await taught_calls(arena.own_world, task, arena.limits.tool_seconds)
        replies = [arena.renderer.using(tools).write(call) for call in calls]
        sizes = [1 if self.whole_turns else len(ids) for ids in replies]
        for units in sorted({int(share * sum(sizes)) for share in self.shares} - {0}):
            begun, left = [], units
            for ids, own in zip(replies, sizes, strict=True):
                begun += [ids if left >= own else ids[:left]] if left > 0 else []
                left -= own
            numbers, speaker = (f"{units}.{n}" for n in range(size)), _Begun(exploration.speaker, begun)
            episodes = await exploration.play(numbers, speaker=speaker)
            if _is_solved(tried := Group(task, tuple(episodes))):
                return [*groups, tried]
            groups.append(Group(task, tuple(replace(episode, aside=True) for episode in episodes)))
        return groups


def _is_solved(group: Group) -> bool:
    return any(episode.outcome == "success" for episode in group.episodes)


@dataclass(frozen=True)
class _Begun(Relay):
    replies: list[Ids]

    async def __call__(self, play: Play, request: Request) -> Sample:
        done = sum(bool(turn.signals.get("guide")) for turn in play.turns)
        if done == len(self.replies) or play.cue.example is not None:
            return await self.inner(play, request)
        ids = self.replies[done][: request.max_tokens]
        return Sample(ids, given=True, then=None if ids[-1] in request.stop_ids else (), signals={"guide": 1.0})
