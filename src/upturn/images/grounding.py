"""The evidence that grounding rewards read. An environment puts it among the signals of a turn that aims at a place."""

from math import exp

from upturn.images.geometry import Box, Point

SIGNALS = frozenset({"aimed", "hit", "overlap", "closeness", "size_match"})


def grounding(aim: Point | Box, target: Box) -> dict[str, float]:
    """Each is from 0 to 1. A box hits and is close by its centre. A point has no overlap and no size."""
    box = aim if isinstance(aim, Box) else Box.between(aim, aim)
    (x, y), (wanted_x, wanted_y) = box.centre, target.centre
    across, down = max(target.width, 1.0), max(target.height, 1.0)
    sides = ((box.width, across), (box.height, down))
    width, height = (min(pair) / max(pair) for pair in sides)
    return {
        "aimed": 1.0,
        "hit": float(target.holds(box.centre)),
        "overlap": box.overlap(target),
        # A Gaussian whose deviation is half of the target's side.
        "closeness": exp(-2 * (((x - wanted_x) / across) ** 2 + ((y - wanted_y) / down) ** 2)),
        "size_match": width * height,
    }
