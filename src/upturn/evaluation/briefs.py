"""All that the statistics need of an episode. A million of these fit in memory, where the episodes would not."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from upturn.records import Group, Stop, Task, Verdict


class Brief(NamedTuple):
    verdict: Verdict | None
    stop: Stop
    turns: int
    sampled_tokens: int
    context_tokens: int  # Of its longest turn.


class Briefs(NamedTuple):
    task: Task
    episodes: Sequence[Brief]


def briefs_of(groups: Iterable[Group]) -> list[Briefs]:
    def briefs(group: Group) -> Iterable[Brief]:
        for episode in group.episodes:
            longest = max((len(turn.prompt_ids) + len(turn.sampled_ids) for turn in episode.turns), default=0)
            yield Brief(episode.verdict, episode.stop, len(episode.turns), episode.sampled_tokens, longest)

    return [Briefs(group.task, tuple(briefs(group))) for group in groups]
