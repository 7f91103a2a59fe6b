"""What a study runs: its rows, and the candidates among which each is tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import ceil, prod
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.project.params import parse_changes
from upturn.settings import Settings

Changes = Mapping[str, Any]
Grid = Mapping[str, Sequence[Any]]
MORE_SFT = "more_sft"
CONTROL_RECIPES = {"shuffled_rewards": "shuffled_rewards", "rejection_sampling": "expert_iteration"}
MAX_RUNS, MAX_STEPS = 1000, 1000
# Every run has these. Its budget of tokens ends it, and lowers its learning rate.
FIXED = {"rounds": 1, "rl.steps_per_round": MAX_STEPS, "rl.decay_steps": None, "promotion.automatic": False}
RESERVED = {*FIXED, "seed", "rl.recipe", "rl.sampled_tokens", "evaluation.split"}
RATE = "rl.learning_rate"
SFT_LENGTH = ("sft.demonstrations", "sft.epochs", "sft.logs")


@dataclass(frozen=True)
class Row:
    name: str
    candidates: Sequence[Changes]
    is_control: bool = False
    policy: str = "rl"  # The one that is judged.


@dataclass(frozen=True)
class Design:
    recipes: Sequence[str]
    seeds: int = 3
    tokens: int | None = None  # None: as many as the project's own steps would sample from the cold start.
    common: Changes = field(default_factory=dict)
    varied: Grid = field(default_factory=dict)
    tuned: Grid = field(default_factory=dict)
    controls: bool = True

    def __post_init__(self) -> None:
        keys = [*self.common, *self.varied, *self.tuned]
        if taken := sorted(RESERVED.intersection(keys)):
            raise InputError(f"{taken[0]} is set by the study itself; see `upturn study --help`")
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise InputError(f"{twice[0]} is in more than one of -S, --vary and --tune")
        points, tries = (prod(map(len, grid.values())) for grid in (self.varied, self.tuned))
        if (runs := len(self.recipes) * points * (self.seeds + tries - 1)) > MAX_RUNS:
            raise InputError(f"this study has {runs} runs, and the limit is {MAX_RUNS}")
        names = [row.name for row in self.rows()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{twice[0]} is in the study twice")

    def rows(self) -> list[Row]:
        """All but that of more SFT, which needs the others' times. The controls have the first of the varied values."""
        points, tries = _points(self.varied), _points(self.tuned)

        def row(name: str, recipe: str, point: Changes, is_control: bool = False) -> Row:
            return Row(name, [{"rl.recipe": recipe, **point, **own} for own in tries], is_control)

        rows = [row(f"{Path(r).stem} {described(point)}".strip(), r, point) for r in self.recipes for point in points]
        controls = CONTROL_RECIPES.items() if self.controls else ()
        return rows + [row(name, recipe, points[0], True) for name, recipe in controls]

    def more_sft(self, settings: Settings, factor: float, tasks: int) -> Row:
        """`factor` times the cold start's work, in new demonstrations as far as there are tasks for them.

        Its learning rate is tuned over the same multiples of the project's as RL's is.
        """
        sft, longer = settings.sft, dict[str, Any]()
        if sft.logs:
            longer["sft.epochs"] = max(round(sft.epochs * factor), 1)
        else:
            wanted = min(sft.demonstrations, tasks) * sft.epochs * factor
            longer["sft.epochs"] = ceil(wanted / tasks)
            longer["sft.demonstrations"] = round(wanted / longer["sft.epochs"])
        own = {"rl.recipe": self.recipes[0], **_points(self.varied)[0], **longer, "rl.sampled_tokens": 1}
        rates = [
            float(f"{sft.learning_rate * rate / settings.rl.learning_rate:.3g}") for rate in self.tuned.get(RATE, ())
        ]
        shared = (key for key in self.tuned if key.startswith(("sft.", "model.")) and key not in SFT_LENGTH)
        tuned = {key: self.tuned[key] for key in shared}
        tuned = ({"sft.learning_rate": rates} if rates else {}) | tuned
        return Row(MORE_SFT, [point | own for point in _points(tuned)], is_control=True, policy="sft")


def parse_grid(option: str, assignments: Sequence[str]) -> dict[str, list[Any]]:
    """From the command line's `key=a,b`."""
    grid: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        values = parse_changes([f"{key}=[{text}]"]) if key and text.strip() else {}
        if not values or len(next(iter(values.values()))) < 2:
            raise InputError(f"{option} {assignment}: expected a key and several values, such as rl.group_size=4,8")
        grid |= values
    return grid


def described(changes: Changes) -> str:
    return " ".join(f"{key}={value}" for key, value in changes.items())


def _points(grid: Grid) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
