"""The tables that stand beside a step's episodes: rewards, annotations and advantages."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from upturn.credit import Advantages, credited_episodes
from upturn.scores import Score, ScoredGroup
from upturn.store.parquet import read_table, rows_with, shard_writer, write_table
from upturn.store.schemas import ADVANTAGES, ANNOTATIONS, REWARDS, Table


def write_scores(folder: Path, scores: Mapping[str, Score]) -> None:
    write_score_shards(folder, [scores])


def write_score_shards(folder: Path, shards: Iterable[Mapping[str, Score]]) -> None:
    with shard_writer(REWARDS.file(folder), REWARDS) as add:
        for scores in shards:
            add(
                {"episode_id": name, "reward": s.reward, "parts": json.dumps(s.parts), "by_turn": json.dumps(s.by_turn)}
                for name, s in scores.items()
            )


def read_scores(folder: Path, episodes: Iterable[str] | None = None) -> dict[str, Score]:
    """Of those episodes, or of all."""
    scores = {}
    for row in _rows(folder, REWARDS, episodes):
        by_turn = {name: tuple(values) for name, values in json.loads(row["by_turn"]).items()}
        scores[row["episode_id"]] = Score(json.loads(row["parts"]), row["reward"], by_turn)
    return scores


def write_annotations(folder: Path, groups: Sequence[ScoredGroup]) -> None:
    """No file is written if there are none. Columns whose names begin with `_` are too large to keep."""
    rows = [
        {"episode_id": episode.id, "turn_id": turn.id, "name": name, "values": column[turn.id]}
        for group in groups
        for name, column in group.columns.items()
        if not name.startswith("_")
        for episode in group.episodes
        for turn in episode.turns
    ]
    if rows:
        write_table(ANNOTATIONS.file(folder), ANNOTATIONS, rows)


def write_advantages(folder: Path, groups: Sequence[Advantages]) -> None:
    def rows() -> Iterator[dict[str, Any]]:
        for entry in credited_episodes(groups):
            for place, (turn, credit) in enumerate(zip(entry.episode.turns, entry.advantages, strict=True)):
                yield {
                    "episode_id": entry.episode.id,
                    "turn_id": turn.id,
                    "advantage": fmean(credit) if isinstance(credit, tuple) else credit,
                    "by_token": credit if isinstance(credit, tuple) else None,
                    "tracks": json.dumps({name: track[place] for name, track in entry.tracks.items()}),
                }

    write_table(ADVANTAGES.file(folder), ADVANTAGES, rows())


def read_advantages(folder: Path, episodes: Iterable[str] | None = None) -> dict[tuple[str, str], float]:
    """Each trained turn's mean, by the ids of episode and turn."""
    rows = _rows(folder, ADVANTAGES, episodes)
    return {(row["episode_id"], row["turn_id"]): row["advantage"] for row in rows if row["advantage"] is not None}


def _rows(folder: Path, table: Table, episodes: Iterable[str] | None) -> Iterable[dict[str, Any]]:
    file = table.file(folder)
    return read_table(file, table) if episodes is None else rows_with(file, table, "episode_id", episodes)
