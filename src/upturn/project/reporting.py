"""Gathers a project's outputs for the report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upturn.evaluation.report import render
from upturn.evaluation.report.charts import charts_of
from upturn.evaluation.report.rows import row_of
from upturn.project import layout
from upturn.project.tracking.figures import points
from upturn.project.tracking.publishing import evaluated_outcomes, params_of
from upturn.records import Group
from upturn.scores import Score
from upturn.settings import Settings
from upturn.store.credit import read_advantages, read_scores
from upturn.store.files import read_report
from upturn.store.schemas import EPISODES
from upturn.store.tables import read_groups

EVALUATED_TASKS, TRAINING_EPISODES = 500, 2500  # The page must stay small enough to send and to open.


def report_page(settings: Settings) -> str:
    rounds, outcomes = len(settings.rounds), evaluated_outcomes()
    rows: list[dict[str, Any]] = []
    played = 0
    for name in outcomes:
        groups = read_groups(layout.EVALUATION / name)
        played += sum(len(group.episodes) for group in groups)
        shown = groups[:: -(-len(groups) // EVALUATED_TASKS)]
        rows += [row_of(name, group.task, episode) for group in shown for episode in group.episodes[:2]]
    steps = len(layout.step_folders(rounds))
    stride, seen = -(-steps * settings.rl.tasks_per_step * settings.rl.group_size // TRAINING_EPISODES), 0
    for folder, groups, scores in _steps(rounds):
        advantages = read_advantages(folder)
        for group in groups:  # Whole groups, or their advantages would make no sense.
            played += len(group.episodes)
            if seen % stride == 0:
                rows += [row_of(f"step {folder.name}", group.task, e, scores[e.id], advantages) for e in group.episodes]
            seen += 1
    charts = charts_of(points(rounds))
    return render(
        layout.project_name(), read_report(layout.METRICS), outcomes, charts, rows, played, params_of(settings)
    )


def _steps(rounds: int) -> Iterator[tuple[Path, list[Group], dict[str, Score]]]:
    """A round's first step has its episodes in the rollout's folder, and only its refills in its own."""
    for number in range(1, rounds + 1):
        groups = read_groups(layout.round_folder(number, "rollout"))
        scores = read_scores(layout.round_folder(number, "score"))
        for folder in layout.steps_of_round(number):
            if EPISODES.file(folder).exists():
                groups, scores = groups + read_groups(folder), scores | read_scores(folder)
            yield folder, groups, scores
            groups, scores = [], {}
