"""The teacher draws the reference code: whole, perhaps after a try that is a little off, or part by part."""

import re
from collections.abc import Sequence
from random import Random

from upturn.envs import Teacher
from upturn.envs.draw.synthesis import COLOURS
from upturn.tools import ToolCall

# A colour's name; or a whole number that places something in SVG, or that is in a list of values.
MUTABLE = re.compile(
    rf"""(?<=["'])({"|".join(COLOURS)})(?=["'])"""
    r"""|(?:(?<=\s[xyr]=")|(?<=\sc[xy]=")|(?<=points=")|(?<=\[)|(?<=\d,))(\d{1,6})(?=[",\]])"""
)


def slip(code: str, rng: Random) -> str | None:
    """With one colour or number wrong. None if it has none."""
    if not (found := list(MUTABLE.finditer(code))):
        return None
    chosen = rng.choice(found)
    if chosen[1]:
        other = rng.choice([colour for colour in COLOURS if colour != chosen[1]])
    else:
        step = max(1, (value := int(chosen[2])) // 4)
        other = str(value + (rng.choice([-step, step]) if value > step else step))
    return code[: chosen.start()] + other + code[chosen.end() :]


def drawing(codes: Sequence[str]) -> Teacher:
    for code in codes:
        yield ToolCall("draw", {"code": code})
    if codes:
        yield ToolCall("done", {})
