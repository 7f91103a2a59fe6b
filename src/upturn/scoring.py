"""A recipe's rewards, computed in this process or on Ray's actors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from upturn.records import Group
from upturn.rewards import Reward, Tally, scored
from upturn.scores import Score
from upturn.settings import Settings


class Scoring:
    def __init__(self, settings: Settings) -> None:
        self.most, self.actors = settings.episode.max_error_share, None
        if settings.ray.runs("scorers"):
            from upturn.cluster.scorers import RayScorers

            self.actors = RayScorers(settings)

    def __call__(
        self, shards: Iterable[Sequence[Group]], rewards: Mapping[str, Reward], phase: int
    ) -> Iterator[dict[str, Score]]:
        """For each shard. `rewards` are those of that phase. Too many unscored episodes are an error at the end."""
        tally = Tally()
        for groups in shards:
            pieces = self.actors(groups, phase) if self.actors else [scored(groups, rewards)]
            yield {name: score for piece in pieces for name, score in tally.add(piece).items()}
        tally.require_at_most(self.most, rewards)

    def close(self) -> None:
        if self.actors:
            self.actors.close()
