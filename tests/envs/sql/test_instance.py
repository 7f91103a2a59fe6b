import asyncio

import pytest

from upturn.envs import build_environment
from upturn.envs.sql import syntax
from upturn.records import Task
from upturn.tools import ToolCall

SCHEMA = "maker(id, name, city)\nitem(id, title, color, price, maker_id -> maker.id)"


def start(database, **options):
    task = Task("sql", "test", "How many makers?", {"database": database.stem}, "SELECT count(*) FROM maker", "f")
    return build_environment({"name": "sql", **options}).start(task, database.parent)


def call(instance, name, **arguments):
    return asyncio.run(instance.call(ToolCall(name, arguments)))


def test_the_schema_is_hidden_unless_asked_for(shop):
    hidden, shown = (asyncio.run(start(shop, show_schema=show).opening()) for show in (False, True))
    assert hidden[1]["content"] == "How many makers?" and "city" not in str(hidden)
    assert shown[1]["content"] == f"{SCHEMA}\n\nHow many makers?"
    assert call(start(shop), "schema").text == SCHEMA


def test_a_large_schema_is_explored_table_by_table(make_database, shop_script):
    instance = start(make_database(shop_script + f'CREATE TABLE "a, b" ({", ".join(f"c{n}" for n in range(30))});'))
    assert call(instance, "schema").text == 'Tables: maker, item, "a, b"'
    assert call(instance, "schema", tables="MAKER, `item`").text == SCHEMA
    assert call(instance, "schema", tables='"a, b", maker').text.startswith('"a, b"(c0, c1')
    assert call(instance, "schema", tables="makers").text.startswith("Error: no such table: makers. Tables: maker")


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        ("SELECT id, name FROM maker", "1 | Maker 1\n2 | Maker 2\n3 | Maker 3\n(9 rows)"),
        ("SELECT 1 WHERE 0", "(no rows)"),
        ("SELECT NULL, x'0001', 'a' || char(10) || 'b', 1.5", "NULL | (2 bytes) | a\\nb | 1.5"),
        ("SELECT printf('%.*c', 1000000, 'x')", "x" * 60 + "..."),
        ("SELECT nope FROM maker", "Error: no such column: nope"),
    ],
)
def test_what_a_query_shows(shop, sql, text):
    observation = call(start(shop), "query", sql=sql)
    assert (observation.text, observation.done) == (text, False)


def test_only_the_submitted_query_is_judged(shop):
    tried, submitted = start(shop), start(shop)
    call(tried, "query", sql="SELECT 9")
    assert call(submitted, "submit", sql="SELECT max(id) FROM maker").done
    assert not asyncio.run(tried.verdict()).success
    assert asyncio.run(submitted.verdict()).success


@pytest.mark.parametrize(
    ("sql", "overlap"), [("SELECT 9", 1), ("select COUNT(*) from item", 5 / 7), ("DROP TABLE item", 0)]
)
def test_overlap_gives_partial_credit_and_a_right_answer_all_of_it(shop, sql, overlap):
    instance = start(shop)
    call(instance, "submit", sql=sql)
    assert asyncio.run(instance.verdict()).signals["partial"] == pytest.approx(overlap)


def test_overlap_ignores_case_except_in_strings():
    assert syntax.overlap("a = 'Red'", "A = 'Red'") == 1 > syntax.overlap("a = 'Red'", "a = 'red'")


def test_queries_with_the_same_result_cast_the_same_vote(shop):
    def vote(sql):
        call(instance := start(shop), "submit", sql=sql)
        return asyncio.run(instance.verdict()).answer

    assert vote("SELECT count(*) FROM maker") == vote("SELECT 9.0") != vote("SELECT '9'")
    assert vote("SELECT id FROM maker") == vote("SELECT id FROM maker ORDER BY id DESC") != vote("SELECT 9")
    assert vote("SELECT nope") is None


def test_a_snapshot_goes_its_own_way(shop):
    fork = asyncio.run((trunk := start(shop)).snapshot())
    call(fork, "submit", sql="SELECT 9")
    assert asyncio.run(fork.verdict()).success and not asyncio.run(trunk.verdict()).success


@pytest.mark.parametrize(
    ("sql", "reference"),
    [
        ("SELECT  name\nFROM maker;", "SELECT name FROM maker"),
        ("SELECT 9", None),
        ("SELECT nope FROM maker", None),
        ("SELECT count(*) FROM maker WHERE 0", None),
    ],
)
def test_a_submitted_query_is_a_reference_if_it_finds_something_in_a_table(shop, sql, reference):
    call(instance := start(shop), "submit", sql=sql)
    assert asyncio.run(instance.as_reference()) == reference
