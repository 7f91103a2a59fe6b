import json
import sqlite3
from contextlib import closing

import pytest

from tests.envs.sql.company import SECRET, files_with
from tests.envs.sql.playing import lessons, seen, sql_environment
from upturn.envs.sql.access import Access, AccessOptions, Relation
from upturn.errors import InputError

RELATIONS = {
    ("public", "customer"): Relation(("id", "Email", "city")),
    ("sales", "customer"): Relation(("id",)),
    ("sales", "a.b"): Relation(("id", "email")),
}
PRIVATE = f"""
    ALTER TABLE maker ADD private_email TEXT;
    ALTER TABLE maker ADD hint AS (substr(private_email, 1, 7));
    UPDATE maker SET private_email = '{SECRET}' || id;
    CREATE INDEX by_address ON maker (private_email);
    CREATE TABLE payroll AS SELECT private_email AS person FROM maker;
    CREATE TABLE badge (private_code TEXT PRIMARY KEY, kind TEXT COLLATE NOCASE);
    CREATE TABLE visit (id INTEGER, badge REFERENCES badge);
    INSERT INTO badge VALUES ('{SECRET}', 'Guest');
    INSERT INTO visit VALUES (1, '{SECRET}');
    CREATE VIEW everything AS SELECT * FROM maker;
    CREATE VIEW again AS SELECT person FROM payroll;
    CREATE VIEW joined AS SELECT a.id FROM maker a JOIN maker b USING (private_email);
    CREATE VIEW made AS SELECT sql FROM sqlite_master;
    CREATE VIEW cities AS SELECT DISTINCT city FROM maker;
    CREATE VIEW dear AS SELECT title FROM item WHERE price > 50;
    CREATE VIRTUAL TABLE words USING fts5(body);
    INSERT INTO words SELECT private_email FROM maker;
    ANALYZE;
"""
LISTS = {"exclude_tables": ["payroll"], "exclude_columns": ["private_*"]}


@pytest.mark.parametrize(
    ("lists", "shown"),
    [
        ({"allow_tables": ["CUSTOMER"]}, ["id Email city", "id", ""]),
        ({"allow_tables": ["sales.*"], "exclude_tables": ["a.b"]}, ["", "id", ""]),
        ({"exclude_columns": ["*mail"]}, ["id city", "id", "id"]),
        ({"exclude_columns": ['sales."a.b".email']}, ["id Email city", "id", "id"]),
        ({"allow_columns": ["public.customer.city"]}, ["city", "id", "id email"]),
        ({"allow_columns": ["id", "email"], "exclude_columns": ["customer.id"]}, ["Email", "", "id email"]),
    ],
)
def test_patterns_name_the_last_parts_and_exclusion_wins(lists, shown):
    visible = Access(AccessOptions(**lists)).visible(RELATIONS)
    assert [" ".join(visible.get(name, ())) for name in RELATIONS] == shown


@pytest.fixture
def private(make_database, shop_script):
    return make_database(shop_script + PRIVATE)


def test_what_is_excluded_is_in_no_task_observation_or_asset(private, tmp_path, caplog):
    with sql_environment(private, **LISTS) as environment:
        tasks = environment.tasks(assets := tmp_path / "assets").tasks
        shown = [tasks, [attempt.history for attempt in lessons(environment, tasks[:8], assets)]]
        (schema,) = seen(environment, assets, "schema", "")
    assert schema.splitlines() == [
        "maker(id, name, city)",
        "item(id, title, color, price, maker_id -> maker.id)",
        "badge(kind)",
        "visit(id)",
        "cities(city)",
        "dear(title)",
    ]
    assert not any(text in str(shown) for text in (SECRET, "private_", "payroll"))
    assert files_with(assets, SECRET, SECRET.lower(), "private_", "payroll") == []
    assert "maker.hint, visit.badge, everything, again, joined, made" in caplog.text


def test_what_is_allowed_answers_as_before(private, tmp_path):
    queries = ["SELECT * FROM item", "SELECT * FROM dear", "SELECT count(*) FROM badge WHERE kind = 'guest'"]
    with sql_environment(private, **LISTS) as environment:
        environment.tasks(assets := tmp_path / "assets")
    with closing(sqlite3.connect(private)) as whole, closing(sqlite3.connect(assets / "shop.sqlite")) as trimmed:
        assert all(trimmed.execute(sql).fetchall() == whole.execute(sql).fetchall() for sql in queries)


def test_a_view_can_be_allowed_without_its_table(private, tmp_path):
    with sql_environment(private, allow_tables=["dear"]) as environment:
        environment.tasks(assets := tmp_path / "assets")
        found = seen(environment, assets, "query", "SELECT count(*) FROM dear", "SELECT * FROM item")
    assert found == ["7", "Error: no such table: item"]


def test_a_gold_query_that_quotes_an_excluded_column_is_dropped(private, tmp_path):
    rows = [{"question": f"{name}?", "sql": f'SELECT "{name}" FROM maker'} for name in ("city", "private_email")]
    (file := tmp_path / "questions.json").write_text(json.dumps(rows))
    with sql_environment(private, questions=str(file), **LISTS) as environment:
        assert [task.question for task in environment.tasks(tmp_path / "assets").tasks] == ["city?"]


@pytest.mark.parametrize("key", list(AccessOptions.model_fields))
def test_a_pattern_that_matches_nothing_is_refused(shop, tmp_path, key):
    with sql_environment(shop, **{key: ["nope"]}) as environment, pytest.raises(InputError, match=f"{key}: nope"):
        environment.tasks(tmp_path / "assets")
