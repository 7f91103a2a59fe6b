import asyncio
import json
from contextlib import closing
from dataclasses import replace

import pytest

from tests.envs.promises import assert_keeps_promises
from tests.envs.sql.company import HIDDEN_NAMES, LISTS, PEOPLE, SECRET, files_with
from tests.envs.sql.playing import lessons, seen, sql_environment
from tests.rollout.forking import assert_forks_equal_replays
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.sql.access import Access, AccessOptions
from upturn.envs.sql.executor import QueryLimits
from upturn.envs.sql.postgres.database import PostgresDatabase
from upturn.errors import InputError, Outage
from upturn.evaluation.grading import grade
from upturn.tools import ToolCall

pytestmark = pytest.mark.xdist_group("postgres")


@pytest.fixture(scope="module")
def small(running_server):
    return running_server.create("small", PEOPLE)


def opened(url, **limits):
    return closing(PostgresDatabase(url, QueryLimits(**limits), Access(AccessOptions())))


def test_on_200_tables_the_teacher_searches_and_keeps_the_promises(server, tmp_path, tokenizer):
    with server.connect() as connection:
        assert connection.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (200,)
    with sql_environment(server.url(), **LISTS) as environment:
        tasks = environment.tasks(tmp_path).tasks
        assert_keeps_promises(environment, tasks, tmp_path)
        assert_forks_equal_replays(tokenizer, environment, tmp_path, tasks[:1])
        for attempt in lessons(environment, tasks[::6], tmp_path):
            assert "PostgreSQL" in attempt.opening[0]["content"] and attempt.calls[0].name == "search"
            assert all(len(shown.text) < 600 for _, shown in attempt.history)
        assert seen(environment, tmp_path, "schema", "")[0].startswith("There are 199 tables")


def test_what_is_excluded_is_in_no_task_observation_or_asset(server, small, tmp_path):
    with sql_environment(small, **LISTS, teacher_tries=1.0) as environment:
        tasks = environment.tasks(tmp_path).tasks
        shown = [tasks, [attempt.history for attempt in lessons(environment, tasks[:8], tmp_path)]]
        shown += seen(environment, tmp_path, "schema", "", "customer", "nope")
    assert not any(text in str(shown) for text in (SECRET, *HIDDEN_NAMES))
    assert files_with(tmp_path, SECRET, server.password, *HIDDEN_NAMES) == []
    with sql_environment(small) as environment:
        assert SECRET in str(environment.tasks(tmp_path).tasks)


def test_a_login_sees_only_what_it_was_granted(server, small, tmp_path):
    with server.connect("small") as connection:
        connection.execute(f"CREATE ROLE clerk LOGIN PASSWORD '{server.password}'")
        connection.execute("GRANT SELECT (id, city) ON customer TO clerk")
    with sql_environment(server.url("small", "clerk")) as environment:
        assert seen(environment, tmp_path, "schema", "") == ["customer(id, city)"]


@pytest.mark.parametrize(
    ("limits", "sql", "error"),
    [
        ({"seconds": 0.3}, "WITH RECURSIVE r AS (SELECT 1 n UNION ALL TABLE r) SELECT sum(n) FROM r", "takes too long"),
        ({"rows": 50}, "SELECT * FROM customer a, customer b", "too large"),
        ({"megabytes": 1}, "SELECT lpad(name, 100000) FROM customer", "too large"),
        ({}, "SELECT lpad('', 11000000)", "too large"),
    ],
)
def test_a_query_past_a_limit_is_an_error_and_the_next_one_runs(server, small, limits, sql, error):
    with opened(small, **limits) as database:
        assert error in database.run(sql).error
        assert database.run("SELECT count(*) FROM customer").rows == [(20,)]


def test_equal_numbers_of_different_types_are_equal(server, small):
    with opened(small) as database:
        row = database.run("SELECT 2.50, 0.1::float8 + 0.2, 3.0, 'infinity'::date, true, NULL").rows
    assert row == [(2.5, 0.3, 3, "infinity", "true", None)]


def test_a_connection_that_the_server_closed_is_made_again(server, small):
    with opened(small) as database, server.connect("postgres") as connection:
        database.run("SELECT 1")
        connection.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'small'")
        assert database.run("SELECT 1").rows == [(1,)]


def test_a_locked_table_or_a_missing_server_is_an_outage_and_no_wrong_answer(server, small, tmp_path):
    with opened(small, seconds=0.5) as database, server.connect("small") as connection, connection.transaction():
        connection.execute("LOCK payroll")
        with pytest.raises(Outage, match="lock timeout"):
            database.run("SELECT * FROM payroll")
    with sql_environment(f"postgresql:///small?host={tmp_path}") as environment, pytest.raises(Outage, match="reached"):
        environment.check()


def test_answer_and_reference_are_compared_on_the_data_of_the_verdict(server, tmp_path):
    async def play(environment, task, connection):
        async with Attempt(environment.world(tmp_path), task) as attempt:
            await attempt.call(ToolCall("submit", {"sql": "SELECT count(id) FROM payroll"}))
            connection.execute("DELETE FROM payroll WHERE id = 1")
            return await attempt.succeeded()

    with sql_environment(server.create("busy", PEOPLE)) as environment, server.connect("busy") as connection:
        task = replace(environment.ask("?", tmp_path, None), reference="SELECT count(*) FROM payroll")
        assert asyncio.run(play(environment, task, connection))


def test_rows_that_are_sorted_to_be_shown_do_not_pass_for_an_order_by(server, small, tmp_path):
    unordered, ordered = "SELECT city FROM customer", "SELECT city FROM customer ORDER BY city"
    with sql_environment(small) as environment:
        task = replace(environment.ask("?", tmp_path, None), reference=ordered)
        assert len(set(seen(environment, tmp_path, "query", unordered, ordered))) == 1
        assert [grade(environment, tmp_path, [(task, sql)])["correct"] for sql in (unordered, ordered)] == [0, 1]


def test_the_state_follows_the_visible_schema_and_the_data_version(server):
    url = server.create("growing", PEOPLE)
    version = {"data_version": "SELECT max(id) FROM customer", **LISTS}
    with sql_environment(url, **LISTS) as plain, sql_environment(url, **version) as versioned:

        def changes(sql):
            before = plain.source_state(), versioned.source_state()
            with server.connect("growing") as connection:
                connection.execute(sql)
            return plain.source_state() != before[0], versioned.source_state() != before[1]

        assert changes("ALTER TABLE payroll ADD bonus int") == (False, False)
        assert changes("INSERT INTO customer (id) VALUES (99)") == (False, True)
        assert changes("ALTER TABLE customer ADD age int") == (True, True)


def test_own_questions_that_read_what_is_excluded_are_dropped(server, small, tmp_path):
    rows = [{"question": f"{name}?", "sql": f"SELECT {name} FROM customer"} for name in ("city", "private_email")]
    (file := tmp_path / "questions.json").write_text(json.dumps(rows))
    with sql_environment(small, questions=str(file), **LISTS) as environment:
        found = environment.tasks(tmp_path / "assets")
    assert [task.question for task in found.tasks] == ["city?"] and found.dropped == {"gold query fails": 1}


def test_the_password_comes_from_the_environment_or_its_file(server, small, monkeypatch, tmp_path):
    with sql_environment(small) as environment:
        monkeypatch.setenv("PGPASSWORD", "mistyped")
        with pytest.raises(InputError, match=r"cannot log in.*PGPASSWORD") as refusal:
            environment.check()
        assert "mistyped" not in str(refusal.value)
        monkeypatch.delenv("PGPASSWORD")
        with pytest.raises(InputError, match="PGPASSWORD"):
            environment.check()
        (tmp_path / "pgpass").touch(0o600)
        (tmp_path / "pgpass").write_text(f"*:*:*:reader:{server.password}")
        environment.check()


@pytest.mark.parametrize(
    "source",
    [
        "postgresql://reader:hunter2@host/shop",
        "postgres://reader:hunter2/@x@host/shop",
        "postgresql://host/shop?user=reader&password=hunter2",
        "postgresql://host/shop?%70assword=hunter2",
        "postgresql://host/shop?sslpassword=hunter2",
        "postgresql+psycopg://reader:hunter2@host/shop",
        "host=db user=reader password = hunter2",
    ],
)
def test_an_address_with_a_password_is_refused_and_not_repeated(source):
    with pytest.raises(InputError, match=r"env\.source: it must hold no password") as refusal:
        build_environment({"name": "sql", "source": source})
    assert "hunter2" not in str(refusal.value)


def test_a_misspelt_database_or_exclusion_is_bad_input(server, small):
    with sql_environment(server.url("nope")) as environment, pytest.raises(InputError, match='"nope" does not exist'):
        environment.check()
    with sql_environment(small, exclude_columns=["emial"]) as environment, pytest.raises(InputError, match="emial"):
        environment.check()
