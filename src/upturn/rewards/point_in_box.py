from typing import ClassVar

from upturn.rewards._grounding import Grounding


class PointInBox(Grounding):
    """1 if the point, or the centre of the box, is inside the target."""

    signal: ClassVar[str] = "hit"
