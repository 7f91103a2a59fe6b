"""Gathers a project's outputs for the report, a shard at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice
from math import ceil
from pathlib import Path
from typing import Any

from upturn.evaluation.report import render
from upturn.evaluation.report.charts import charts_of
from upturn.evaluation.report.gallery import Gallery
from upturn.evaluation.report.rows import row_of
from upturn.project import layout
from upturn.project.tracking.figures import points
from upturn.project.tracking.publishing import evaluated_outcomes, params_of
from upturn.settings import Settings
from upturn.store.credit import read_advantages, read_scores
from upturn.store.files import read_report
from upturn.store.parquet import count_rows
from upturn.store.schemas import EPISODES, TASKS
from upturn.store.tables import each_group

EVALUATED_TASKS, TRAINING_EPISODES = 500, 2500  # The page must stay small enough to send and to open.


def report_page(settings: Settings) -> str:
    rounds, outcomes = len(settings.rounds), evaluated_outcomes()
    rows: list[dict[str, Any]] = []
    row = partial(row_of, gallery=(gallery := Gallery()))
    for name in outcomes:
        folder = layout.EVALUATION / name
        stride = ceil(count_rows(TASKS.file(folder), TASKS) / EVALUATED_TASKS)
        shown = islice(each_group(folder), None, None, stride)
        rows += [row(name, group.task, episode) for group in shown for episode in group.episodes[:2]]
    places, numbers = list(_places(rounds)), count()
    trained = _episodes_in(episodes for _, episodes, _ in places)
    stride = max(1, ceil(trained / TRAINING_EPISODES))
    for step, episodes, scored in places:
        # Whole groups, or their advantages would make no sense.
        chosen = [(g.task, e) for g in each_group(episodes) if next(numbers) % stride == 0 for e in g.episodes]
        ids = [episode.id for _, episode in chosen]
        scores, advantages = read_scores(scored, ids), read_advantages(step, ids)
        rows += [row(f"step {step.name}", task, e, scores[e.id], advantages) for task, e in chosen]
    played, charts = trained + _episodes_in(layout.EVALUATION / name for name in outcomes), charts_of(points(rounds))
    metrics = read_report(layout.METRICS)
    return render(layout.project_name(), metrics, outcomes, charts, rows, played, params_of(settings), gallery.urls)


def _episodes_in(folders: Iterable[Path]) -> int:
    return sum(count_rows(EPISODES.file(folder), EPISODES) for folder in folders)


def _places(rounds: int) -> Iterator[tuple[Path, Path, Path]]:
    """Folders of a step, of episodes and of their scores. A round's first step has only its refills in its own."""
    for number in range(1, rounds + 1):
        for place, step in enumerate(layout.steps_of_round(number)):
            if not place:
                yield step, layout.round_folder(number, "rollout"), layout.round_folder(number, "score")
            if EPISODES.file(step).exists():
                yield step, step, step
