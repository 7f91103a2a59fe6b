from collections.abc import Sequence

from pydantic import PositiveFloat

from upturn.credit import Advantages, per_token
from upturn.records import Episode
from upturn.selection.selectors import Selector


class MinAdvantage(Selector):
    """Drop the episodes whose advantages are all near 0, from the loss's denominators too (LOOP)."""

    size: PositiveFloat = 0.01

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        kept = (credited.only({e.id for e in credited.episodes if self._counts(credited, e)}) for credited in groups)
        return [credited for credited in kept if credited.by_episode]

    def _counts(self, credited: Advantages, episode: Episode) -> bool:
        tracks = (credited.by_episode, *credited.tracks.values())
        turns = (values for track in tracks for values in map(per_token, track[episode.id], episode.turns))
        return any(abs(value) >= self.size for values in turns for value in values)
