from collections import Counter
from typing import TYPE_CHECKING

from pydantic import Field

from upturn.demonstrations import Demonstrations
from upturn.records import Group

if TYPE_CHECKING:
    from upturn.rollout.demonstrations import Classroom


class Densest(Demonstrations):
    """Of several times as many as are needed, those with most calls that worked (ASTER)."""

    times: int = Field(4, ge=2, le=100)

    def __call__(self, classroom: "Classroom", count: int) -> tuple[list[Group], Counter[str]]:
        played, dropped = classroom.demonstrate(self.times * count)
        ranked = sorted(played, key=lambda g: -sum(bool(t.observation) and not t.failed for t in g.episodes[0].turns))
        return ranked[:count], dropped + Counter({"few calls": len(ranked[count:])})
