"""One RL step on disk."""

from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING

from upturn.store.credit import write_advantages, write_annotations, write_scores
from upturn.store.files import REPORT, replacing, write_report
from upturn.store.tables import write_groups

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
        write_report(draft / REPORT, step.metrics)
