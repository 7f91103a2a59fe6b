from collections.abc import Sequence
from typing import TYPE_CHECKING

from upturn.credit import Advantages
from upturn.libraries import Moment, closest
from upturn.libraries._entries import Entries, Entry
from upturn.rollout.words import said_in
from upturn.tools import clipped

if TYPE_CHECKING:
    from upturn.training.context import Context


class Lessons(Entries):
    """What worked and what failed at whole tasks, shown at those whose questions are most alike (Skill-SD, ADRS)."""

    def standing(self, moment: Moment) -> str:
        usable = self._usable(moment)[::-1]  # So that of equally close ones, the best comes first.
        order = closest(moment.task.question, [entry.seen for entry in usable], len(usable))
        return self._advice([usable[place] for place in order])

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        offered = []
        for group in (credited.group for credited in groups):
            task, question = group.task, clipped(group.task.question, self.characters)
            for episode, reward in zip(group.episodes, group.rewards, strict=True):
                failed = episode.outcome != "success"
                replies = " ".join(map(said_in, episode.turns))[-self.characters :]
                text = f"for {question!r}, this {'failed' if failed else 'worked'}: {replies}"
                offered.append(Entry(question, text, failed, -reward if failed else reward, task.id, task.family))
        return self._admit(offered)
