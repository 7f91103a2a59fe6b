"""`upturn study`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from upturn.cli.options import Changes, Json
from upturn.cli.output import plain, print_json
from upturn.errors import InputError, UpturnError
from upturn.evaluation.forest import text_bars
from upturn.project import layout
from upturn.project.exits import interrupt_on_signals
from upturn.project.params import parse_changes
from upturn.project.study.design import Design, described, parse_grid
from upturn.settings import NAME_PATTERN


def study(
    recipes: Annotated[list[str], typer.Argument(help="Names or files. The others are compared with the first.")],
    name: Annotated[str, typer.Option(help="Its results go to studies/NAME.")] = "recipes",
    seeds: Annotated[int, typer.Option(min=1, help="How many, from the project's own on.")] = 3,
    tokens: Annotated[
        int | None, typer.Option(min=1, help="Sampled in each run. Default: about as many as `upturn run` samples.")
    ] = None,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B", help="A row for each value.")] = None,
    tune: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B", help="Each row takes the best value on validation tasks.")
    ] = None,
    controls: Annotated[bool, typer.Option(help="Add shuffled rewards, rejection sampling and more SFT.")] = True,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Train several recipes at equal sampled tokens, and compare them. The project's params and outputs stay."""
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > 64:
        raise InputError(f"--name is made of up to 64 letters, digits, - and _, but this is {name!r:.80}")
    recipes = [str(Path(own).absolute()) if own.endswith((".yaml", ".yml")) else own for own in recipes]
    grids = parse_grid("--vary", vary or []), parse_grid("--tune", tune or [])
    design = Design(recipes, seeds, tokens, parse_changes(changes or []), *grids, controls)
    layout.enter_project()
    from upturn.project.study.conduct import PLOT, conduct

    interrupt_on_signals()
    try:
        table = conduct(design, folder := Path(layout.STUDIES, name))
    except KeyboardInterrupt:
        raise UpturnError("stopped; finished work is kept, and the same command goes on from there") from None
    if as_json:
        print_json(table)
    else:
        print(f"\n{plain(describe_study(table))}\nThe plot is {folder / PLOT}.")


def describe_study(table: Mapping[str, Any]) -> str:
    def points(entry: Mapping[str, float] | None) -> str:
        if not entry:
            return ""
        verdict = "better" if entry["low"] > 0 else "worse" if entry["high"] < 0 else "tie"
        return "{:+.1f} ({:+.1f} to {:+.1f}) ".format(*(100 * entry[key] for key in ("delta", "low", "high"))) + verdict

    rows, seeds = table["rows"], len(table["seeds"])
    cells = [["", "success", "minus the cold start", "", f"minus {rows[0]['name']}", "tokens", "seconds", "tuned"]]
    cells.append(["cold start", f"{table['start']['success']:.1%}", *[""] * 6])
    for row, bar in zip(rows, text_bars(rows), strict=True):
        compared = [f"{row['success']:.1%}", points(row["vs_start"]), bar, points(row["vs_first"])]
        cells.append(
            [row["name"], *compared, f"{row['tokens']:.0f}", f"{row['seconds']:.0f}", described(row["params"])]
        )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    covered = f"tasks and {seeds} seeds" if seeds > 1 else "tasks, but not seeds"
    lines = [
        f"Success on {table['tasks']} test tasks. The intervals cover {covered}.",
        f"All {table['comparisons']} hold together with 95% confidence.",
        *("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells),
    ]
    early = (row for row in rows if row["ended_early"])
    return "\n".join(
        [*lines, *(f"{r['name']}: {r['ended_early']} of its runs ended before the budget." for r in early)]
    )
