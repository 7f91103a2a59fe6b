from functools import partial

import pytest

from upturn.envs.sql.executor import Executor, QueryLimits
from upturn.envs.sql.lookup import Lookup
from upturn.envs.sql.matching import compare
from upturn.envs.sql.schema import Table
from upturn.envs.sql.syntax import plain_spaces, quote, tidy

CITIES, PAIRS = "SELECT city FROM maker", "SELECT name, city FROM maker"


@pytest.mark.parametrize(
    ("answer", "reference", "accepted_by"),
    [
        (f"{CITIES} ORDER BY name DESC", CITIES, "strict spider bird"),
        (f"{CITIES} ORDER BY city DESC", f"{CITIES} ORDER  BY city", "bird"),
        (f"{CITIES} ORDER BY city", f"{CITIES} WHERE name != 'order by'", "strict spider bird"),
        ("SELECT DISTINCT city FROM maker", CITIES, "spider bird"),
        (f"{CITIES} GROUP BY city", CITIES, "bird"),
        ("SELECT city, name FROM maker", PAIRS, "spider"),
        ("VALUES (1, 4), (2, 3)", "VALUES (1, 3), (2, 4)", ""),
        ("SELECT 7, 6, 5, 4, 3, 2, 1", "SELECT 1, 2, 3, 4, 5, 6, 7", ""),
        ("SELECT 'distinct'", "SELECT ''", ""),
        ("SELECT 1.0", "SELECT 1", "strict spider bird"),
        ("SELECT '1'", "SELECT 1", ""),
        (f"{CITIES} WHERE 0", CITIES, ""),
        (PAIRS, CITIES, ""),
        ("SELECT nothing_here", f"{CITIES} WHERE 0", ""),
        ("", f"{CITIES} WHERE 0", ""),
    ],
)
def test_each_rule(shop, answer, reference, accepted_by):
    run = partial(Executor(QueryLimits()).run, shop)
    assert [m for m in ("strict", "spider", "bird") if compare(run, answer, reference, m)[1]] == accepted_by.split()


def test_a_reference_that_is_too_large_without_distinct_is_compared_as_written(shop):
    sql = "SELECT DISTINCT color FROM item"
    assert compare(partial(Executor(QueryLimits(rows=20)).run, shop), sql, sql, "spider") == (True, True)


def test_names_are_quoted_only_where_sqlite_needs_it():
    assert [quote(name) for name in ("price", "key", "order", "null", "current_date", 'a "b"', "1st")] == [
        *("price", "key", '"order"', '"null"', '"current_date"', '"a ""b"""', '"1st"'),
    ]


def test_tidying_leaves_strings_alone():
    assert tidy("SELECT a ,  'x ,  y' -- why\nFROM  t ;") == "SELECT a, 'x ,  y' FROM t"


def test_no_break_spaces_separate_words_but_stay_in_strings():
    assert plain_spaces("SELECT\xa0'a\xa0b' -- c\n") == "SELECT 'a\xa0b' -- c\n"


def test_the_tables_that_a_query_names():
    sql = "SELECT item FROM \"A b\" JOIN MAKER ON 1, [c] WHERE x = 'from item'"
    lookup = Lookup([Table(name, ("x",), (), ()) for name in ("item", "maker", "a B", "c")])
    assert [table.name for table in lookup.read_by(sql)] == ["a B", "maker", "c"]
