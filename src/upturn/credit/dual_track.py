from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit, TurnCredit, track_of
from upturn.estimates import z_scores
from upturn.records import Episode
from upturn.scores import ScoredGroup, whole_of

LIMIT = 10.0


class DualTrack(Credit):
    """One reward is normalised apart from the rest, and trains only the turns that decided it (TRUST-SQL).

    It is the track `early`, for a loss term of its own: two clipped losses are not one on the sum of the advantages.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})
    gives: ClassVar[frozenset[str]] = frozenset({"early_track"})

    reward: str
    # Turn signals. The track ends at the last turn with the first of them, or failing that with the next.
    ends_at: list[str] = Field(min_length=1)

    def __call__(self, group: ScoredGroup) -> Advantages:
        apart = [whole_of(parts[self.reward]) for parts in group.all_parts()]
        rest = _normalised([whole - value for whole, value in zip(group.rewards, apart, strict=True)])
        early = [self._covered(*pair) for pair in zip(group.episodes, _normalised(apart), strict=True)]
        return Advantages(group, Advantages.per_episode(group, rest).by_episode, {"early": track_of(group, early)})

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(self.ends_at)

    @property
    def named_rewards(self) -> frozenset[str]:
        return frozenset({self.reward})

    def _covered(self, episode: Episode, advantage: float) -> list[TurnCredit]:
        ends = ([t for t, turn in enumerate(episode.turns) if turn.signals.get(name)] for name in self.ends_at)
        last = next(filter(None, ends), [-1])[-1]
        return [advantage if turn <= last else None for turn in range(len(episode.turns))]


def _normalised(values: Sequence[float]) -> list[float]:
    return [min(max(value, -LIMIT), LIMIT) for value in z_scores(values, bessel=False)]
