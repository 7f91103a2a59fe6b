from dataclasses import replace

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.doubles import NOTE_TOOLS, TASK, episode_of, play, turn_of
from tests.tiny import tokenizer_for
from upturn.errors import InputError
from upturn.records import Group, Stop
from upturn.store.tables import read_groups, read_tasks, write_groups, write_tasks


@pytest.fixture
def groups(tokenizer):
    root = turn_of("root", [1, 2, 3], [4])
    branches = [turn_of("left", [1, 2, 3, 4, 5], [6], parent="root"), turn_of("rewritten", [1, 9], [7], parent="root")]
    scripted = replace(turn_of("scripted", [1], [2]), logprobs=None, policy_version=None)
    failed = replace(episode_of("failed", [scripted], None, Stop.INFRASTRUCTURE_ERROR), error="down")
    played = play(tokenizer, ["<write>é\0</write>", "<finish></finish>"])
    return [Group(TASK, tuple(episode_of(turn.id, [root, turn]) for turn in branches)), Group(TASK, (failed, played))]


def test_records_come_back_whole_and_are_written_as_the_same_bytes(groups, tmp_path):
    write_groups(tmp_path / "a", groups)
    assert read_groups(tmp_path / "a") == groups
    write_groups(tmp_path / "b", read_groups(tmp_path / "a"))
    assert all(file.read_bytes() == (tmp_path / "b" / file.name).read_bytes() for file in (tmp_path / "a").iterdir())


def test_other_tools_read_the_tables_and_a_turn_is_stored_once_as_a_delta(groups, tmp_path):
    write_groups(tmp_path, groups)
    turns = pd.read_parquet(tmp_path / "turns.parquet").set_index("id")
    assert turns.index.is_unique
    assert (turns.loc["left", "prompt_shared"], turns.loc["left", "prompt_rest"].tolist()) == (4, [5])
    counts = duckdb.execute(
        "SELECT count(*), count(success) FROM read_parquet(?)", [str(tmp_path / "episodes.parquet")]
    )
    assert counts.fetchall() == [(4, 3)]


def test_unlike_tools_empty_objects_and_nulls_render_the_same_after_a_round_trip(tmp_path):
    schemas = [tool.schema for tool in NOTE_TOOLS]
    inputs = [{"tools": schemas[:2], "extra": {}}, {"tools": schemas[2:], "extra": None}, {"tools": schemas}]
    tasks = [replace(TASK, input=value, id="") for value in inputs]
    write_tasks(tmp_path / "tasks.parquet", tasks)
    stored, tokenizer = read_tasks(tmp_path / "tasks.parquet"), tokenizer_for("qwen2_5")

    def render(task):
        return tokenizer.apply_chat_template([{"role": "user", "content": "q"}], task.input["tools"], tokenize=False)

    assert stored == tasks
    assert list(map(render, stored)) == list(map(render, tasks))


@pytest.mark.parametrize(
    ("metadata", "message"), [({"upturn.format": "99"}, "upgrade upturn"), ({}, "no upturn format")]
)
def test_a_table_of_an_unknown_format_is_refused(tmp_path, metadata, message):
    write_tasks(path := tmp_path / "tasks.parquet", [TASK])
    pq.write_table(pq.read_table(path).replace_schema_metadata(metadata), path)
    with pytest.raises(InputError, match=message):
        read_tasks(path)
