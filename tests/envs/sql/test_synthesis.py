import asyncio
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from random import Random

import pytest

from upturn.envs import build_environment
from upturn.envs.sql.naming import column_labels, table_label
from upturn.errors import InputError
from upturn.evaluation.grading import grade

AWKWARD = """
    CREATE TABLE "order" ("group" TEXT, "unit price" REAL, "顧客 名" TEXT, photo BLOB, "say ""hi"" now" TEXT);
    CREATE TABLE "пусто" (x);
    CREATE VIEW "dear orders" AS SELECT "group", "unit price" FROM "order" WHERE "unit price" > 9;
    CREATE VIRTUAL TABLE docs USING fts5(body);
    INSERT INTO docs VALUES ('a'), ('b');
    CREATE VIEW broken AS SELECT * FROM gone;
    CREATE TABLE dangling (x REFERENCES gone (id), y AS (x + 1));
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 40)
    INSERT INTO "order" SELECT 'g' || (i * i % 7), i * 1.5, '田中' || i, x'00ff', 'it''s ' || (i % 3) FROM n;
"""


@pytest.fixture
def synthesise(tmp_path):
    def run(source=None, **options):
        environment = build_environment({"name": "sql", "source": source and str(source), "queries": 200} | options)
        return environment, environment.tasks(tmp_path / "assets"), tmp_path / "assets"

    return run


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    environment, assets = build_environment({"name": "sql"}), tmp_path_factory.mktemp("assets")
    return environment, environment.tasks(assets), assets


def rows(assets, task, sql=None):
    with closing(sqlite3.connect(assets / f"{task.input['database']}.sqlite")) as connection:
        return connection.execute(sql or task.reference).fetchall()


def teacher_succeeds(environment, assets, task):
    async def play():
        instance, teacher = environment.start(task, assets), environment.teacher(task, assets, Random(task.id))
        observation = await instance.call(next(teacher))
        while not observation.done:
            assert not observation.signals
            observation = await instance.call(teacher.send(observation))
        return (await instance.verdict()).success

    return asyncio.run(play())


def test_the_embedded_test_set_is_varied_and_unseen(embedded):
    _, found, _ = embedded
    test = found.split("test")
    assert len({task.family for task in test}) >= 200
    assert {tag for task in test for tag in task.tags} == {"filter", "aggregate", "order", "group", "join"}
    for key in (lambda task: task.family, lambda task: task.input["database"]):
        assert len({(key(task), task.split) for task in found.tasks}) == len({key(task) for task in found.tasks})
    assert set(Counter(task.family for task in found.tasks).values()) == {2}
    assert len({task.id for task in found.tasks}) == len(found.tasks)


def test_the_question_does_not_give_the_tables_name_away(embedded):
    spellings = defaultdict(Counter)
    for task in embedded[1].tasks:
        table = task.reference.split(" FROM ")[1].split()[0]
        spellings[table_label(table)][table] += 1
    best_guesses = sum(max(counts.values()) for counts in spellings.values())
    assert best_guesses / len(embedded[1].tasks) < 0.45


@pytest.mark.parametrize("answer", ["", "SELECT 1 WHERE 0", "SELECT NULL", "SELECT 0", "SELECT 'correct'", "PASS"])
def test_doing_nothing_earns_nothing(embedded, answer):
    environment, found, assets = embedded
    assert grade(environment, assets, [(task, answer) for task in found.split("test")])["correct"] == 0


def test_the_best_constant_answer_earns_little(embedded, synthesise, shop):
    for _, found, assets in (embedded, synthesise(shop)):
        results = Counter(repr(sorted(rows(assets, task))) for task in found.tasks)
        assert max(results.values()) / len(found.tasks) <= 0.05


def test_the_teacher_succeeds(embedded):
    environment, found, assets = embedded
    assert all(teacher_succeeds(environment, assets, task) for task in found.tasks[:100])


def test_awkward_schemas(synthesise, make_database):
    environment, found, assets = synthesise(make_database(AWKWARD))
    references = " ".join(task.reference for task in found.tasks)
    assert all(name in references for name in ('"order"', '"group"', '"顧客 名"', '"dear orders"', "'it''s 1'"))
    assert not any(name in references for name in ("photo", "пусто", "docs_"))
    assert all(rows(assets, task) and teacher_succeeds(environment, assets, task) for task in found.tasks)


def test_joins_are_found_without_declared_keys(synthesise, make_database, shop_script):
    _, found, _ = synthesise(make_database(shop_script.replace("REFERENCES maker", "").replace("PRIMARY KEY", "")))
    joins = [task.reference for task in found.tasks if "join" in task.tags]
    assert joins and all("ON a.maker_id = b.id" in sql for sql in joins)


def test_two_ways_between_tables_make_a_join_ambiguous(synthesise, make_database, shop_script):
    _, found, _ = synthesise(make_database(shop_script + "ALTER TABLE item ADD seller REFERENCES maker;"))
    assert found.dropped["ambiguous"] and not any("join" in task.tags for task in found.tasks)


def test_ties_are_dropped_and_counted(synthesise, make_database, shop_script):
    _, found, _ = synthesise(make_database(shop_script + "UPDATE item SET price = 99 WHERE id < 3;"))
    ranked = [task.reference for task in found.tasks if "ORDER BY price" in task.reference]
    assert found.dropped["tied"] and ranked and all("ASC" in sql for sql in ranked)


def test_a_task_keeps_its_id_and_split_as_the_data_grows(synthesise, make_database, shop_script):
    before = {task.id: task.split for task in synthesise(make_database(shop_script, "a/shop.db"))[1].tasks}
    grown = make_database(shop_script + "INSERT INTO item VALUES (99, 'New', 'red', 7, 1);", "b/shop.db")
    after = {task.id: task.split for task in synthesise(grown, queries=300)[1].tasks}
    assert len(both := before.keys() & after.keys()) > 50
    assert all(before[name] == after[name] for name in both)


def test_a_database_without_rows_gets_a_clear_message(synthesise, make_database):
    with pytest.raises(InputError, match=r"shop\.sqlite: .*no table has any rows"):
        synthesise(make_database("CREATE TABLE t (x);"))


def test_labels():
    names = ("tbl_InvoiceLines", "t_companies", "address", "class_list", "Заказы")
    assert [table_label(name) for name in names] == ["invoice line", "company", "address", "class", "заказы"]
    labels = column_labels("books", ("book_title", "b_price", "ISBNCode", "book_name", "name"))
    assert list(labels.values()) == ["title", "price", "isbn code", "book name", "name"]
