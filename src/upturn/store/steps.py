"""One RL step on disk."""

from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING

from upturn.records import Group
from upturn.scores import Score
from upturn.store.credit import read_scores, write_advantages, write_annotations, write_scores
from upturn.store.files import REPORT, replacing, write_report
from upturn.store.parquet import read_table, write_table
from upturn.store.schemas import EPISODES, ORDER
from upturn.store.tables import read_groups, write_groups

if TYPE_CHECKING:
    from upturn.loop import Step


def write_step(folder: Path, step: "Step", stored: Container[str] = ()) -> None:
    """`stored` holds the ids of episodes that are on disk already, as those of a round's first step are."""
    groups = [group for group in step.groups if not any(episode.id in stored for episode in group.episodes)]
    with replacing(folder) as draft:
        if groups:
            write_groups(draft, groups)
            write_scores(draft, {name: score for name, score in step.scores.items() if name not in stored})
        write_annotations(draft, [credited.group for credited in step.advantages])
        write_advantages(draft, step.advantages)
        rows = (
            {"draw": draw, "task_id": group.task.id, "episode_ids": [episode.id for episode in group.episodes]}
            for draw, group in zip(step.draws, step.groups, strict=True)
        )
        write_table(ORDER.file(draft), ORDER, rows)
        write_report(draft / REPORT, step.metrics)


def read_step(
    folder: Path, rollout: Path | None = None, score: Path | None = None
) -> tuple[dict[int, list[Group]], dict[str, Score]]:
    """The groups that it consumed, by draw, and their scores. The other folders are for a round's first step."""
    groups, scores = (read_groups(rollout), read_scores(score)) if rollout and score else ([], {})
    if EPISODES.file(folder).exists():
        groups, scores = groups + read_groups(folder), scores | read_scores(folder)
    draws: dict[int, list[Group]] = {}
    for row, group in zip(read_table(ORDER.file(folder), ORDER), groups, strict=True):
        draws.setdefault(row["draw"], []).append(group)
    return draws, scores
