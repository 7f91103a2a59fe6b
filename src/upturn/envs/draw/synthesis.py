"""Seeded targets. Each is only code, and is rendered when an episode first needs it."""

from collections.abc import Callable, Iterator
from math import cos, sin, tau
from random import Random

from upturn.envs.problems import Problem
from upturn.hashing import digest, seed_of

QUESTION = "Draw this."
COLOURS = ("red", "blue", "green", "orange", "purple", "black")
PLACEMENTS = 50
CHARTS = {
    "bars": 'plt.bar({places},{values},color="{colour}")\nplt.ylim(0,10)',
    "rows": 'plt.barh({places},{values},color="{colour}")\nplt.xlim(0,10)',
    "area": 'plt.fill_between({places},{values},color="{colour}")\nplt.ylim(0,10)',
    "line": 'plt.plot({values},lw=9,color="{colour}")\nplt.ylim(0,10)',
}
Maker = Callable[[Random, int, int], tuple[str, str]]  # From the most parts and the grid, to code and its tag.


def shapes(rng: Random, most: int, grid: int) -> tuple[str, str]:
    """They do not overlap, and are written from left to right, so that a picture has one code."""
    count, placed = rng.randint(1, most), dict[tuple[int, int, int, int], str]()
    for _ in range(PLACEMENTS):
        kind, colour = rng.choice(["circle", "rect", "polygon"]), rng.choice(COLOURS)
        half, tall = rng.randint(grid // 10, grid * (3 if count < 3 else 2) // 10), rng.randint(grid // 5, grid // 2)
        width, height = 2 * half, 2 * half if kind == "circle" else tall
        x, y = rng.randint(0, grid - width), rng.randint(0, grid - height)
        box = (x, y, x + width, y + height)
        if len(placed) < count and not any(x < r and a < box[2] and y < b and t < box[3] for a, t, r, b in placed):
            geometry = {
                "circle": f'cx="{x + half}" cy="{y + half}" r="{half}"',
                "rect": f'x="{x}" y="{y}" width="{width}" height="{height}"',
                "polygon": f'points="{x},{y + height} {x + half},{y} {x + width},{y + height}"',
            }
            placed[box] = f'<{kind} {geometry[kind]} fill="{colour}"/>'
    return "".join(placed[box] for box in sorted(placed)), f"shapes {len(placed)}"


def masks(rng: Random, most: int, grid: int) -> tuple[str, str]:
    """A black disc, and on its rim others that add to it or cut from it, as the prompts of a segmentation do."""
    x, y, radius = (rng.randint(low * grid // 10, high * grid // 10) for low, high in ((4, 6), (4, 6), (3, 3)))
    count, start, discs = rng.randint(min(2, most), most), rng.random(), [(x, y, radius, "black")]
    for number in range(count - 1):
        angle = tau * (start + number / (count - 1))
        place = round(x + radius * cos(angle)), round(y + radius * sin(angle))
        discs.append((*place, rng.randint(grid // 10, grid // 5), rng.choice(["black", "white"])))
    discs[1:] = sorted(discs[1:])
    return "".join('<circle cx="{}" cy="{}" r="{}" fill="{}"/>'.format(*disc) for disc in discs), f"mask {count}"


def charts(rng: Random, most: int, grid: int) -> tuple[str, str]:
    kind, count = rng.choice(list(CHARTS)), rng.randint(3, most + 2)
    values = str([rng.randint(1, 9) for _ in range(count)]).replace(" ", "")
    return CHARTS[kind].format(places=f"range({count})", values=values, colour=rng.choice(COLOURS)), kind


MAKERS: dict[str, Maker] = {"shapes": shapes, "masks": masks, "charts": charts}


def problems(kind: str, count: int, seed: int, most: int, grid: int) -> Iterator[Problem]:
    for number in range(count):
        code, tag = MAKERS[kind](Random(seed_of("draw", seed, number)), most, grid)
        yield Problem(QUESTION, {"code": code}, {"drawing": digest(code)}, (tag,), family=code)
