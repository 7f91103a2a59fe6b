"""Curves, as the coordinates that the page draws."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil, floor, log10

LEFT, RIGHT, TOP, BOTTOM = 44, 312, 8, 132
# Each chart's title, and its lines by the names that they have in MLflow. A final * stands for any ending.
CURVES = {
    "Success": {"training": "train_rl/success", "validation": "validation/success"},
    "Reward": {"mean": "train_rl/reward", "spread in groups": "train_rl/reward_std"},
    "Reward parts, unweighted": {"": "train_rl/reward/*"},
    "Entropy": {"": "train_rl/entropy"},
    "Informative groups": {"": "train_rl/informative_share"},
    "Stop reasons": {"": "train_rl/stop/*"},
    "Gradient norm": {"": "train_rl/grad_norm"},
    "KL from the start": {"": "train_rl/kl"},
    "Sampler to trainer gap": {"": "train_rl/sampler_gap"},
    "Tokens a second": {"sampled": "speed/sampling_tokens_per_second", "trained": "speed/training_tokens_per_second"},
    "SFT loss": {"": "train_sft/loss"},
}
Series = Mapping[str, Mapping[int, float]]  # By name and step.


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def charts_of(points: Iterable[tuple[str, float, int]]) -> list[Chart]:
    series: dict[str, dict[int, float]] = {}
    for name, value, step in points:
        series.setdefault(name, {})[step] = value
    charts = []
    for title, wanted in CURVES.items():
        lines = {
            label or (name.removeprefix(pattern[:-1]) if pattern.endswith("*") else ""): values
            for label, pattern in wanted.items()
            for name, values in series.items()
            if name == pattern or (pattern.endswith("*") and name.startswith(pattern[:-1]))
        }
        charts += [_chart(title, lines)] if lines else []
    return charts


def _chart(title: str, lines: Series) -> Chart:
    values = [0.0, *(value for line in lines.values() for value in line.values())]
    last = max(1, *(step for line in lines.values() for step in line))
    ys = _round_numbers(min(values), max(values))
    xs = [step for step in _round_numbers(0, max(last, 4)) if step <= last]

    def x(step: float) -> float:
        return round(LEFT + step / last * (RIGHT - LEFT), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (value - ys[0]) / (ys[-1] - ys[0]) * (BOTTOM - TOP), 1)

    drawn = {name: [(x(step), y(value)) for step, value in sorted(line.items())] for name, line in lines.items()}
    return Chart(title, drawn, [(x(step), f"{step:g}") for step in xs], [(y(value), f"{value:g}") for value in ys])


def _round_numbers(low: float, high: float) -> list[float]:
    """About five, which reach from `low` or below to `high` or above."""
    high = high if high > low else low + 1
    rough = (high - low) / 5
    unit = 10.0 ** floor(log10(rough))
    size = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * (1 - 1e-9))
    return [count * size for count in range(floor(low / size + 1e-9), ceil(high / size - 1e-9) + 1)]
