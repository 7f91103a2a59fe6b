from collections.abc import Sequence

from upturn.credit import Advantages
from upturn.selection.selectors import Selector


class NoVoidTurns(Selector):
    """Train on no episode with a turn that holds neither a complete call nor an answer (SimpleTIR).

    Credit comes first, so the reward of such an episode still counts in its siblings' baseline.
    """

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        kept = []
        for credited in groups:
            void = {e.id for e in credited.group.episodes if any(turn.signals.get("malformed") for turn in e.turns)}
            if sound := {name: values for name, values in credited.by_episode.items() if name not in void}:
                kept.append(Advantages(credited.group, sound))
        return kept
