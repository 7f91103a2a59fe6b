from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import PrivateAttr

from upturn.engines.sampler import Request, Sample
from upturn.records import Episode, Stop
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.play import Ended, Play
from upturn.rollout.speakers import Dictated
from upturn.scores import ScoredGroup

PAUSED = "paused"
Replies = list[list[int]]  # An episode's ids so far.


class Continuing(Explorer):
    """Pause an episode at each result, train on that stretch, and go on in the next step with the new weights (WIRL).

    To go on, its replies are said again as given turns, and their calls are made again.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({PAUSED})
    needs_fresh_episodes: ClassVar[bool] = True

    after: str  # A turn signal.

    # By the task's id, the longest waiting first.
    _paused: dict[str, list[Replies]] = PrivateAttr(default_factory=dict)

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        async def stretch(number: int, replies: Replies) -> Episode:
            lines = [Sample(tuple(ids), given=True) for ids in replies]
            episode = await exploration.episode(number, speaker=_Pausing(exploration.speaker, lines, True, self.after))
            # The earlier turns have had their rewards, which the first new one would otherwise inherit.
            earlier = (replace(turn, signals={}) for turn in episode.turns[: len(lines)])
            return replace(episode, turns=(*earlier, *episode.turns[len(lines) :]))

        begun = self._paused.get(exploration.task.id) or [[]] * exploration.size
        return await exploration.gather(stretch(number, replies) for number, replies in enumerate(begun))

    def unfinished(self) -> list[str]:
        return list(self._paused)

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        for group in groups:
            self._paused.pop(group.task.id, None)
            played = (group.whole(episode).turns for episode in group.episodes)
            if paused := [turns for turns in played if turns and turns[-1].signals.get(PAUSED)]:
                self._paused[group.task.id] = [[list(turn.sampled_ids) for turn in turns] for turns in paused]

    def state(self) -> list[tuple[str, list[Replies]]]:
        return list(self._paused.items())

    def restore(self, state: list[tuple[str, list[Replies]]]) -> None:
        self._paused = dict(state)

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.after})


@dataclass(frozen=True)
class _Pausing(Dictated):
    after: str = ""

    async def __call__(self, play: Play, request: Request) -> Sample:
        if len(play.turns) > len(self.lines) and play.turns[-1].signals.get(self.after):
            play.mark({PAUSED: 1.0})
            raise Ended(Stop.TURN_LIMIT)
        return await super().__call__(play, request)
