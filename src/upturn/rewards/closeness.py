from typing import ClassVar

from upturn.rewards._grounding import Grounding


class Closeness(Grounding):
    """It falls smoothly with the distance from the target's centre, so a near miss earns more than a far one."""

    signal: ClassVar[str] = "closeness"
