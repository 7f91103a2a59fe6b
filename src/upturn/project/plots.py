"""The tables that `dvc plots` draws."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from upturn.project import layout
from upturn.store.files import REPORT, read_report

RL_COLUMNS = ("step", "success", "reward", "entropy", "turns", "informative_share")


def write_plots(folder: Path, metrics: Mapping[str, Any], rounds: int) -> None:
    rl = [read_report(step / REPORT) for step in layout.step_folders(rounds)]
    policies = [{"policy": name, **metrics[name]} for name in ("base", "sft", "rl")]
    _write(folder / "rl.csv", RL_COLUMNS, rl)
    _write(folder / "sft.csv", ("step", "loss"), read_report(layout.SFT / REPORT)["steps"])
    _write(folder / "success.csv", ("policy", "success", "low", "high"), policies)


def _write(path: Path, columns: tuple[str, ...], rows: list[dict[str, Any]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
