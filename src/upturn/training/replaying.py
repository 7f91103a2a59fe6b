"""Taking stored steps again: the same episodes and scores, in the order in which they were consumed."""

from collections.abc import Sequence
from pathlib import Path

from upturn.loop import Loop, Step
from upturn.records import Group
from upturn.scores import Score
from upturn.store.steps import read_step


class Replay(Loop):
    """It plays no episode. Timing decided what an asynchronous step was given, and not what it made of that."""

    def again(self, folder: Path, rollout: Path | None = None, scores: Path | None = None) -> Step:
        """The other two folders are for a round's first step."""
        self._draws, self._scores = read_step(folder, rollout, scores)
        groups = self.collect()
        return self.update(groups, self.score(groups))

    def collect(self, draw: int = 0) -> list[Group]:
        return list(self._draws.get(draw, ()))

    def score(self, groups: Sequence[Group]) -> dict[str, Score]:
        return {episode.id: self._scores[episode.id] for group in groups for episode in group.episodes}
