from collections.abc import Sequence

from upturn.hashing import digest
from upturn.records import Group
from upturn.rewards import GroupReward, Value
from upturn.rewards._judging import Judged
from upturn.rewards.judge import CRITERIA


class Ranking(GroupReward, Judged):
    """A judge sees a group's episodes side by side and grades each against the others. Equal ones are shown once."""

    criteria: str = CRITERIA

    def of_group(self, group: Group) -> Sequence[Value]:
        # Judges favour some places, so the order comes from the content and not from the order of sampling.
        keys = [digest(episode.conversation) for episode in group.episodes]
        distinct = dict(sorted(zip(keys, group.episodes, strict=True), key=lambda pair: pair[0]))
        attempts = {n: episode.conversation[len(episode.opening) :] for n, episode in enumerate(distinct.values(), 1)}
        case = {"opening": next(iter(distinct.values())).opening, "attempts": attempts}
        instruction = f"Grade each of the attempts against the others. {self.criteria}"
        if (grades := self._ask(group.task, instruction, case, len(distinct), 10)) is None:
            return [None] * len(keys)
        by_key = dict(zip(distinct, grades, strict=True))
        return [by_key[key] for key in keys]

    def of_groups(self, groups: Sequence[Group]) -> dict[str, Value]:
        each = self.model.side_by_side(lambda group: GroupReward.of_groups(self, [group]), groups)
        return {name: value for values in each for name, value in values.items()}
