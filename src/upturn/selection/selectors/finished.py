from collections.abc import Sequence

from upturn.credit import Advantages
from upturn.records import Stop
from upturn.selection.selectors import Selector


class Finished(Selector):
    """An episode that ran into a limit has no advantage. It still counts in baselines and denominators (SUPO)."""

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        return [own.changed(lambda episode, turn, value: value if episode.stop is Stop.DONE else 0.0) for own in groups]
