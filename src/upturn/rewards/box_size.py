from typing import ClassVar

from upturn.rewards._grounding import Grounding


class BoxSize(Grounding):
    """How near the box is to the target's width and height. Hits alone favour small boxes, and overlap large ones."""

    signal: ClassVar[str] = "size_match"
