"""A study's gains over the cold start as a forest plot: in SVG, and in characters."""

from collections.abc import Mapping, Sequence
from html import escape
from math import ceil, floor
from typing import Any

PLOT_WIDTH, ROW_HEIGHT, MARGIN, CHARACTER_WIDTH = 420, 24, 30, 7
COLOURS = {False: "#1f5fa8", True: "#777"}  # Controls are grey.


def text_bars(rows: Sequence[Mapping[str, Any]], width: int = 31) -> list[str]:
    least, most = _tenths(rows)

    def place(gain: float) -> int:
        return round((10 * gain - least) / (most - least) * (width - 1))

    def bar(gain: Mapping[str, float]) -> str:
        marks = dict.fromkeys(range(place(gain["low"]), place(gain["high"]) + 1), "-")
        marks |= {place(0): "|", place(gain["delta"]): "o"}
        return "".join(marks.get(column, " ") for column in range(width))

    return [bar(row["vs_start"]) for row in rows]


def forest_plot(table: Mapping[str, Any]) -> str:
    rows, (least, most) = table["rows"], _tenths(table["rows"])
    left, bottom = MARGIN + CHARACTER_WIDTH * max(len(row["name"]) for row in rows), MARGIN + ROW_HEIGHT * len(rows)

    def x(gain: float) -> float:
        return round(left + (10 * gain - least) / (most - least) * PLOT_WIDTH, 1)

    def text(words: str, at: float, y: float, anchor: str = "middle") -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    shapes = [text(f"{table['env']}: points gained over the cold start", left + PLOT_WIDTH / 2, MARGIN - 12)]
    for tenth in range(least, most + 1):
        at, colour = x(tenth / 10), "#e4e4e4" if tenth else "#222"
        shapes += [f'<path d="M{at} {MARGIN}V{bottom}" stroke="{colour}"/>', text(str(10 * tenth), at, bottom + 16)]
    for number, row in enumerate(rows):
        y, gain, colour = MARGIN + ROW_HEIGHT * (number + 0.5), row["vs_start"], COLOURS[row["is_control"]]
        shapes += [
            text(row["name"], left - 12, y + 4, "end"),
            f'<path d="M{x(gain["low"])} {y}H{x(gain["high"])}" stroke="{colour}" stroke-width="2"/>',
            f'<circle cx="{x(gain["delta"])}" cy="{y}" r="4" fill="{colour}"/>',
        ]
    size = f'width="{left + PLOT_WIDTH + MARGIN}" height="{bottom + MARGIN}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def _tenths(rows: Sequence[Mapping[str, Any]]) -> tuple[int, int]:
    """The ends of the axis, with zero between them."""
    ends = [10 * row["vs_start"][end] for row in rows for end in ("low", "high")]
    return min(floor(min(ends)), -1), max(ceil(max(ends)), 1)
