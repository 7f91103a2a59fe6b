from typing import ClassVar

from upturn.rewards._grounding import Grounding


class BoxOverlap(Grounding):
    """The intersection of the box and the target, over their union."""

    signal: ClassVar[str] = "overlap"
