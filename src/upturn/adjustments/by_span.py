from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from upturn.adjustments import Adjustment
from upturn.credit import Advantages, TurnCredit, per_token
from upturn.estimates import z_scores
from upturn.records import Episode, Turn


class BySpan(Adjustment):
    """Standardise each kind of span apart, over the step's turns. A turn's span counts once, however long (HiPER)."""

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        pools: dict[str, dict[tuple[str, str], list[float]]] = defaultdict(lambda: defaultdict(list))
        for credited in groups:
            for episode in credited.episodes:
                for credit, turn in zip(credited.by_episode[episode.id], episode.turns, strict=True):
                    for value, span in zip(per_token(credit, turn), turn.span_of_each_token(), strict=False):
                        pools[span][episode.id, turn.id].append(value)
        scores = {
            span: dict(zip(pool, z_scores([*map(fmean, pool.values())], epsilon=1e-8, bessel=False), strict=True))
            for span, pool in pools.items()
        }

        def of_turn(episode: Episode, turn: Turn, credit: TurnCredit) -> TurnCredit:
            return None if credit is None else tuple(scores[s][episode.id, turn.id] for s in turn.span_of_each_token())

        return [credited.with_each_turn(of_turn) for credited in groups]
