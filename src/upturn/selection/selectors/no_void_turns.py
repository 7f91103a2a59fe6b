from collections.abc import Sequence

from upturn.credit import Advantages
from upturn.selection.selectors import Selector


class NoVoidTurns(Selector):
    """Train on no episode with a turn that holds neither a complete call nor an answer (SimpleTIR).

    Credit comes first, so the reward of such an episode still counts in its siblings' baseline.
    """

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        sound = (
            g.only({e.id for e in g.episodes if not any(t.signals.get("malformed") for t in e.turns)}) for g in groups
        )
        return [credited for credited in sound if credited.by_episode]
