from dataclasses import replace

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from benchmarks.large import groups_of
from upturn.errors import UpturnError
from upturn.rewards.verdict import VerdictReward
from upturn.scoring import Scoring
from upturn.settings import Settings
from upturn.store import tables
from upturn.store.credit import read_scores, write_score_shards
from upturn.store.tables import group_shards, read_groups, write_groups


@pytest.fixture
def groups(monkeypatch):
    monkeypatch.setattr(tables, "SHARD_TOKENS", 60_000)  # Two groups.
    return list(groups_of(7 * 32, "1"))


def test_groups_are_written_as_they_come_and_read_a_shard_at_a_time(groups, tmp_path):
    groups.insert(2, replace(groups[1], episodes=groups[1].episodes[:1]))  # It shares turns with the one before.
    groups.append(replace(groups[0], episodes=()))
    write_groups(tmp_path, iter(groups))
    assert [len(shard) for shard in group_shards(tmp_path)] == [3, 2, 2, 2] and read_groups(tmp_path) == groups
    turns, episodes, tasks = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("turns", "episodes", "tasks"))
    assert len(turns) == turns.id.nunique() == 7 * 32 and list(tasks.id[episodes.group]) == list(episodes.task_id)
    assert duckdb.sql(f"SELECT COUNT(*) FROM '{tmp_path}/turns.parquet'").fetchall() == [(7 * 32,)]


def test_a_shard_may_have_no_turn(groups, tmp_path):
    groups[6:] = [replace(groups[6], episodes=(replace(groups[6].episodes[0], turns=()),))]
    write_groups(tmp_path, groups)
    assert len(list(group_shards(tmp_path))) == 4 and read_groups(tmp_path) == groups


def test_tables_that_another_program_has_cut_differently_are_still_read(groups, tmp_path):
    write_groups(tmp_path, groups)
    for names in (["turns"], ["tasks", "episodes", "turns"]):
        for name in names:
            table = pq.read_table(path := tmp_path / f"{name}.parquet")
            pq.write_table(table, path, row_group_size=-(-len(table) // 3))
        assert read_groups(tmp_path) == groups


def test_the_share_of_unscored_episodes_is_that_of_all_shards(groups, tmp_path):
    def scored(broken):
        unknown = [replace(g, episodes=tuple(replace(e, verdict=None) for e in g.episodes)) for g in groups[:broken]]
        write_groups(tmp_path, [*unknown, *groups[broken:]])
        write_score_shards(tmp_path, Scoring(Settings())(group_shards(tmp_path), {"verdict": VerdictReward()}, 0))
        return read_scores(tmp_path)

    scores, (last,) = scored(1), groups[-1].episodes[-1:]
    assert len(scores) == 56 and read_scores(tmp_path, [last.id]) == {last.id: scores[last.id]}
    with pytest.raises(UpturnError, match=r"16 of 56 episodes have no score.*rl\.rewards\.verdict"):
        scored(2)
    assert read_scores(tmp_path) == scores
