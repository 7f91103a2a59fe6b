from collections.abc import Sequence
from typing import ClassVar

from upturn.credit import Advantages
from upturn.selection.selectors import Selector


class MixedOutcomes(Selector):
    """Keep groups with both a success and a failure. As in DAPO, the test is on verdicts and not on shaped rewards."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        return [g for g in groups if len({e.verdict.success for e in g.group.episodes if e.verdict}) > 1]
