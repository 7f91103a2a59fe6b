from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from upturn.credit import Advantages, Credit, Track, TurnCredit
from upturn.parts import Nested
from upturn.scores import ScoredGroup


class EachRole(Credit):
    """Another estimator, run for each role as if the others' turns were not there (Dr. MAS, SPIRAL, PAG).

    A role has the rewards of its own turns, and all that are for the episode as a whole.
    """

    estimator: Annotated[Credit, Nested(Credit)]

    def __call__(self, group: ScoredGroup) -> Advantages:
        found = [self.estimator.assign(own) for own in _by_role(group)]

        def merged(tracks: Sequence[tuple[Advantages, Track]]) -> Track:
            given: dict[str, dict[str, TurnCredit]] = defaultdict(dict)
            for own, track in tracks:
                for episode in (episode for episode in own.group.episodes if episode.id in track):
                    given[episode.id] |= zip((turn.id for turn in episode.turns), track[episode.id], strict=True)
            return {e.id: tuple(given[e.id].get(t.id) for t in e.turns) for e in group.episodes if e.id in given}

        tracks = {n: merged([(f, f.tracks[n]) for f in found if n in f.tracks]) for f in found for n in f.tracks}
        targets = {n: merged([(f, f.targets[n]) for f in found if n in f.targets]) for f in found for n in f.targets}
        return Advantages(group, merged([(own, own.by_episode) for own in found]), tracks, targets)

    @property
    def gives(self) -> frozenset[str]:  # type: ignore[override]
        return self.estimator.gives

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        self.estimator.observe([own for group in groups for own in _by_role(group)])

    def state(self) -> Any:
        return self.estimator.state()

    def restore(self, state: Any) -> None:
        self.estimator.restore(state)


def _by_role(group: ScoredGroup) -> Iterator[ScoredGroup]:
    for role in sorted({turn.role for episode in group.episodes for turn in episode.turns}):
        own = group.with_turns(lambda turn: turn.role == role, inherits=False)  # noqa: B023
        yield own.only({episode.id for episode in own.episodes if episode.turns})
