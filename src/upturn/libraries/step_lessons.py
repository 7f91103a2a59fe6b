from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from statistics import fmean
from typing import TYPE_CHECKING

from pydantic import Field

from upturn.credit import Advantages, per_token
from upturn.libraries import Moment
from upturn.libraries._entries import Entries, Entry
from upturn.rollout.words import said_in

if TYPE_CHECKING:
    from upturn.training.context import Context


class StepLessons(Entries):
    """The turns of greatest and least advantage, shown whenever a like result comes up again (SLEA-RL)."""

    similarity: float = Field(0.85, ge=0, le=1)

    def timely(self, moment: Moment) -> str:
        seen = moment.seen[-self.characters :]
        scored = [(_likeness(entry.seen, seen, self.similarity), entry) for entry in self._usable(moment)]
        ranked = sorted(scored, key=lambda pair: -pair[0])
        return self._advice([entry for likeness, entry in ranked if likeness >= self.similarity])

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        offered = []
        for credited in groups:
            task = credited.group.task
            for episode in credited.episodes:
                whole, won = credited.group.whole(episode).turns, episode.outcome == "success"
                for turn, credit in zip(episode.turns, credited.by_episode[episode.id], strict=True):
                    advantage = fmean(per_token(credit, turn) or [0.0])
                    if advantage and (advantage > 0) == won:
                        seen = Moment(task, whole[: whole.index(turn)], episode.id, True).seen[-self.characters :]
                        text = f"{said_in(turn)[: self.characters]} {'worked' if won else 'failed'} here."
                        offered.append(Entry(seen, text, not won, abs(advantage), task.id, task.family))
        return self._admit(offered)


@lru_cache(maxsize=2**16)
def _likeness(first: str, second: str, least: float) -> float:
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    return matcher.ratio() if matcher.real_quick_ratio() >= least and matcher.quick_ratio() >= least else 0.0
