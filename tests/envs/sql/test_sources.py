import json
import sqlite3
from contextlib import closing
from random import Random

import pytest

from upturn.envs import build_environment
from upturn.envs.sql.snapshots import snapshot
from upturn.errors import InputError
from upturn.evaluation.sets import held_out

QUESTIONS = [{"question": f"Price of {n}?", "query": f"SELECT price FROM item WHERE id = {n}"} for n in range(1, 41)]


@pytest.fixture
def read(tmp_path_factory):
    def run(source, questions=None, **more):
        options = {"name": "sql", "source": str(source), "questions": questions and str(questions), "queries": 60}
        return build_environment(options | more).tasks(tmp_path_factory.mktemp("assets"))

    return run


def write(path, rows):
    path.write_text(json.dumps(rows))
    return path


def test_a_dump_gives_the_same_tasks_as_its_database(read, shop, make_database):
    with closing(sqlite3.connect(shop)) as connection:
        restored = make_database("\n".join(connection.iterdump()), "restored/shop.db")
        (dump := shop.with_suffix(".sql")).write_text("-- a; comment\n" + "\r\n".join(connection.iterdump()), "utf-16")
    assert read(dump).tasks == read(restored).tasks


@pytest.mark.parametrize(
    ("dump", "message"),
    [
        ("CREATE TABLE t (x);\n\nINSERT INTO t VALUES (';');\nINSERT INTO u VALUES (1);", "line 4: .*no such table: u"),
        ("ATTACH '{folder}/other.db' AS other;", "line 1: .*not authorized"),
        ("CREATE TABLE t (x); VACUUM INTO '{folder}/other.db';", "line 1: .*authoriz"),
        ("BEGIN; CREATE TABLE t (x);", "cut short"),
    ],
)
def test_a_bad_dump_is_refused_with_its_line(read, tmp_path, dump, message):
    (path := tmp_path / "dump.sql").write_text(dump.format(folder=tmp_path))
    with pytest.raises(InputError, match=message):
        read(path)
    assert list(tmp_path.iterdir()) == [path]


def test_rows_still_in_the_write_ahead_log_are_seen_and_the_files_stay_untouched(read, tmp_path, shop_script):
    with closing(sqlite3.connect(tmp_path / "live.db")) as writer:
        writer.executescript("PRAGMA journal_mode = WAL;" + shop_script)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        assert len(before) == 3 and read(tmp_path / "live.db").tasks
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert read(tmp_path / "live.db").tasks
    assert [path.name for path in tmp_path.iterdir()] == ["live.db"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda raw: b"", "empty"),
        (lambda raw: b"hello" + raw, "not a SQLite database"),
        (lambda raw: raw[:5000], "corrupt"),
        (lambda raw: raw[:8192] + b"\xff" * 40 + raw[8232:], "corrupt"),
    ],
)
def test_a_damaged_database_is_refused(read, shop, damage, message):
    shop.write_bytes(damage(shop.read_bytes()))
    with pytest.raises(InputError, match=rf"shop\.sqlite: .*{message}"):
        read(shop)


def test_own_questions_are_split_whatever_their_order_and_bad_rows_are_counted(read, shop, tmp_path):
    bad = [{"question": "Broken?", "query": "SELECT nope"}, {"question": " ", "query": "SELECT 1"}, QUESTIONS[0]]
    empty = {"question": "Nothing?", "query": "SELECT 1 WHERE 0"}
    rows = [*QUESTIONS, *bad, empty]
    found = read(shop, write(tmp_path / "q.json", rows))
    assert [task.question for task in found.tasks] == [row["question"] for row in [*QUESTIONS, empty]]
    assert found.dropped == {"gold query fails": 1, "question or gold query is blank": 1, "repeated": 1}
    assert found.report()["share_passed_by_an_empty_result"] == 1 / 41
    shuffled = read(shop, write(tmp_path / "q.json", Random(0).sample(rows, len(rows))))
    assert {task.id: task.split for task in shuffled.tasks} == {task.id: task.split for task in found.tasks}
    assert {task.split for task in found.tasks} == {"train", "validation", "test"}


def test_two_different_databases_of_one_name_are_refused(read, make_database, shop_script, tmp_path):
    make_database(shop_script, "2023/data.db")
    make_database(shop_script + "DELETE FROM item;", "2024/data.db")
    with pytest.raises(InputError, match="both be named data"):
        read(tmp_path)


@pytest.mark.parametrize("middle", ["Val", "dev"])
def test_a_split_column_is_kept(read, shop, tmp_path, middle):
    names = ["train", middle, "test", "train"] * 10
    found = read(shop, write(tmp_path / "q.json", [q | {"split": n} for q, n in zip(QUESTIONS, names, strict=True)]))
    assert [task.split for task in found.tasks] == ["train", "validation", "test", "train"] * 10


def test_a_spider_folder_keeps_dev_as_the_test_set(read, make_database, shop_script, tmp_path):
    make_database(shop_script, "database/shop/shop.sqlite")
    rows = [row | {"db_id": "shop", "sql": {"select": []}} for row in QUESTIONS]
    write(tmp_path / "train_spider.json", rows[:31])
    write(tmp_path / "dev.json", [*rows[30:], rows[0] | {"db_id": "absent"}])
    write(tmp_path / "tables.json", [{}])
    found = read(tmp_path)
    assert [task.question for task in found.split("test")] == [row["question"] for row in rows[30:]]
    assert found.split("train") and found.split("validation")
    assert held_out(found, whole=True) == found.split("test")
    assert found.dropped == {"database is absent": 1, "in a held-out split": 1}


def test_a_bird_folder_gives_its_evidence_and_difficulty(read, make_database, shop_script, tmp_path):
    make_database(shop_script, "dev_databases/shop/shop.sqlite")
    row = {"db_id": "shop", "question": "Dear?", "evidence": "dear is price > 50", "difficulty": "simple"}
    write(tmp_path / "dev.json", [row | {"SQL": "SELECT title FROM item WHERE price > 50"}])
    (task,) = read(tmp_path).tasks
    assert (task.question, task.split, task.tags) == ("Dear?\nHint: dear is price > 50", "test", ("filter", "simple"))


def test_a_dump_keeps_the_line_endings_in_its_values(tmp_path):
    (tmp_path / "d.sql").write_bytes(b"CREATE TABLE t (x);\r\nINSERT INTO t VALUES ('a\r\nb');")
    snapshot(tmp_path / "d.sql", tmp_path / "d.db")
    with closing(sqlite3.connect(tmp_path / "d.db")) as connection:
        assert connection.execute("SELECT x FROM t").fetchall() == [("a\r\nb",)]


@pytest.mark.parametrize("split_by", [None, "database"])
def test_adding_databases_moves_no_task_to_another_split(read, make_database, shop_script, tmp_path, split_by):
    splits = []
    for numbers in (range(3), range(3, 40)):
        for number in numbers:
            make_database(shop_script, f"many/db{number}.db")
        rows = [row | {"db_id": f"db{number}"} for number in range(numbers.stop) for row in QUESTIONS[:8]]
        tasks = read(tmp_path / "many", write(tmp_path / "q.json", rows), split_by=split_by).tasks
        splits.append({task.id: task.split for task in tasks})
    assert splits[0].items() < splits[1].items()
    assert (len({(task.input["database"], task.split) for task in tasks}) == 40) == (split_by == "database")


def test_a_table_that_cannot_be_read_is_counted(read, make_database, shop_script):
    endless = "CREATE VIEW endless AS WITH r(x) AS (SELECT 1 UNION ALL SELECT x FROM r) SELECT count(*) AS n FROM r"
    assert read(make_database(f"{shop_script};{endless}"), query_steps=10**5).dropped["table cannot be read"] == 1


@pytest.mark.parametrize("is_dump", [False, True])
def test_tasks_can_be_made_again_in_the_same_assets(tmp_path, shop_script, is_dump):
    (dump := tmp_path / "shop.sql").write_text(shop_script)
    options = {"name": "sql", "source": str(dump) if is_dump else None, "databases": 2, "queries": 10}
    first, second = (build_environment(options).tasks(tmp_path / "assets").tasks for _ in range(2))
    assert first == second


def test_a_database_is_never_replaced_by_its_own_copy(shop):
    before = shop.read_bytes()
    with pytest.raises(InputError, match="keep the assets apart"):
        build_environment({"name": "sql", "source": str(shop), "exclude_tables": ["maker"]}).tasks(shop.parent)
    assert shop.read_bytes() == before


def test_questions_on_the_hub_count_by_their_commit(shop, monkeypatch):
    monkeypatch.setattr("upturn.envs.hub_commit", lambda source: "abc123")
    options = {"name": "sql", "source": str(shop)}
    assert build_environment(options).source_state() is None
    assert "abc123" in build_environment(options | {"questions": "hf://me/quiz"}).source_state()
