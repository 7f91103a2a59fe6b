import asyncio

import pytest

from tests.envs.sql.company import departments_script
from tests.envs.sql.playing import lessons, seen, sql_environment
from upturn.envs.sql.lookup import FOUND_TABLES, Lookup, search_words
from upturn.envs.sql.schema import Table
from upturn.records import Task


@pytest.fixture
def large(make_database):
    return make_database(f"BEGIN; {departments_script(60)} COMMIT;")


def tools_of(database):
    with sql_environment(database) as environment:
        instance = environment.start(environment.ask("?", database.parent, None), database.parent)
        asyncio.run(instance.opening())
        return [tool.name for tool in instance.tools]


def test_only_a_large_schema_has_the_search_tool(large, make_database, shop_script):
    assert tools_of(make_database(shop_script, "small/shop.sqlite")) == ["schema", "query", "submit"]
    assert tools_of(large) == ["search", "schema", "query", "submit"]


def test_search_puts_the_best_table_first_and_stays_short(large):
    with sql_environment(large) as environment:
        texts = "legal policies", "SupportTicket", "title", "zebra"
        policy, ticket, many, none = seen(environment, large.parent, "search", *texts)
    assert policy.startswith("legal_policy(id, title") and ticket.startswith("support_ticket(")
    assert len(many.splitlines()) == FOUND_TABLES
    assert none.startswith("Nothing has such a name. There are 60 tables, such as sales_team")


def test_a_column_of_a_very_wide_table_is_found_by_search():
    lookup = Lookup([Table("wide", ("id", *(f"c{n}" for n in range(900)), "net_margin"), ("id",), ())])
    assert lookup.describe(lookup.tables).endswith("c118, ... 782 more)")
    assert lookup.is_large and "net_margin" in lookup.search("margins") and len(lookup.search("margins")) < 100


def test_the_teacher_searches_for_the_words_of_the_question():
    assert search_words("How many sales orders have status 'on hold' above 5?") == "sales orders status"


def test_the_teacher_sees_every_table_before_it_uses_it(large, tmp_path):
    sql = "SELECT title FROM legal_audit"
    with sql_environment(large) as environment:
        tasks = environment.tasks(assets := tmp_path / "assets").tasks[::3]
        tasks.append(Task("sql", "test", "What did the lawyers inspect?", {"database": "shop"}, sql, "f"))
        for task, attempt in zip(tasks, lessons(environment, tasks, assets), strict=True):
            shown = "\n".join(observation.text for _, observation in attempt.history)
            words = task.reference.split()
            assert all(f"{b}(" in shown for a, b in zip(words, words[1:], strict=False) if a in ("FROM", "JOIN"))
