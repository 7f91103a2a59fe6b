from threading import Timer

import psutil
import pytest

from upturn.envs.sql.executor import Executor, QueryLimits

ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) "


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM item",
        "UPDATE item SET price = 0 RETURNING id",
        "WITH x AS (SELECT 1) INSERT INTO maker (name) SELECT * FROM x",
        "DROP TABLE item",
        "CREATE TEMP TABLE item (x)",
        "ATTACH '{folder}/shop.sqlite' AS again",
        "ATTACH '{folder}/new.sqlite' AS new",
        "VACUUM INTO '{folder}/copy.sqlite'",
        "PRAGMA query_only = OFF",
        "PRAGMA case_sensitive_like = ON",
        "BEGIN",
        "SELECT 1; DELETE FROM item",
        "SELECT load_extension('x')",
        "SELECT random()",
        "",
        "-- nothing",
        "SELECT '\0'",
        "SELECT '\ud800'",
        "SELECT ?",
    ],
)
def test_anything_but_reading_is_an_error_and_changes_nothing(shop, sql):
    executor, before = Executor(QueryLimits()), shop.read_bytes()
    assert executor.run(shop, sql.format(folder=shop.parent)).error
    assert executor.run(shop, "SELECT count(*) FROM item").rows == [(50,)]
    assert (shop.read_bytes(), list(shop.parent.iterdir())) == (before, [shop])


@pytest.mark.parametrize(
    ("limits", "sql", "error"),
    [
        (QueryLimits(steps=10**5), ENDLESS + "SELECT count(*) FROM n", "takes too long"),
        (QueryLimits(seconds=0.3, steps=10**15), ENDLESS + "SELECT count(*) FROM n", "takes too long"),
        (
            QueryLimits(seconds=0.3),
            "SELECT instr(printf('%.*c', 9000000, 'a'), printf('%.*cb', 900000, 'a'))",
            "too long",
        ),
        (QueryLimits(rows=100), ENDLESS + "SELECT x FROM n", "too large"),
        (QueryLimits(megabytes=16), ENDLESS + "SELECT zeroblob(1000000) FROM n", "too large"),
        (QueryLimits(megabytes=16), ENDLESS + "SELECT x, hex(zeroblob(9000)) FROM n ORDER BY -x", "too much memory"),
        (QueryLimits(), "SELECT zeroblob(900000000)", "too big"),
    ],
)
def test_limits_end_only_the_query_and_leave_no_process(shop, limits, sql, error):
    before, executor = set(psutil.Process().children()), Executor(limits)
    assert error in executor.run(shop, sql).error
    assert executor.run(shop, "SELECT 1").rows == [(1,)]
    executor.close()
    assert set(psutil.Process().children()) <= before


def test_a_killed_worker_is_not_the_querys_fault(shop):
    executor = Executor(QueryLimits(steps=10**15))
    with executor._pool.borrowed() as idle:
        idle.kill()
        idle.wait()
    assert executor.run(shop, "SELECT 1").rows == [(1,)]
    with executor._pool.borrowed() as busy:
        Timer(0.5, busy.kill).start()
    with pytest.raises(RuntimeError, match="worker ended"):
        executor.run(shop, ENDLESS + "SELECT count(*) FROM n")
    assert executor.run(shop, "SELECT 1").rows == [(1,)]


def test_useful_reading_works_in_an_awkward_path(make_database):
    path = make_database("CREATE TABLE t (x); INSERT INTO t VALUES (CAST(x'61ff' AS TEXT));", "a b?c#d%20/é.db")
    executor = Executor(QueryLimits())
    assert executor.run(path, "SELECT x FROM t").rows == [("a\ufffd",)]
    assert executor.run(path, "SELECT sum(value) FROM json_each('[1, 2]')").rows == [(3,)]
    assert executor.run(path, "PRAGMA table_info(t)").rows[0][1] == "x"
