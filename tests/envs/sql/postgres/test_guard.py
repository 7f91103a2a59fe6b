"""Queries on a real server, as a superuser, so that nothing but upturn stands in their way."""

from contextlib import closing

import pytest

from tests.envs.sql.company import PEOPLE, SECRET
from upturn.envs.sql.access import Access, AccessOptions
from upturn.envs.sql.executor import QueryLimits
from upturn.envs.sql.postgres.database import PostgresDatabase
from upturn.envs.sql.postgres.guard import Guarded
from upturn.envs.sql.postgres.server import Server

pytestmark = pytest.mark.xdist_group("postgres")
SHOP = f"""{PEOPLE}
    CREATE TYPE mood AS ENUM ('calm', 'angry');
    CREATE TABLE "Order" (
        id serial PRIMARY KEY, customer_id int REFERENCES customer, "Total %" numeric(8, 2), "user" text, mood mood,
        paid boolean, at timestamptz, tags text[], extra jsonb, value real);
    INSERT INTO "Order" SELECT n, n % 7 + 1, n * 2.5, 'it''s \\ ' || n, (ARRAY['calm', 'angry'])[n % 2 + 1]::mood,
        n % 3 = 0, '2024-01-01 12:00Z'::timestamptz + n * interval '9 days', ARRAY['a', 'b' || n],
        jsonb_build_object('k', n), n / 4.0 FROM generate_series(1, 30) n;
    CREATE SCHEMA archive;
    CREATE TABLE archive.customer AS SELECT id, name FROM customer WHERE id < 4;
    CREATE SCHEMA search;
    CREATE TABLE search.key AS SELECT '{SECRET}' AS value;
    CREATE VIEW cities AS SELECT DISTINCT city FROM customer;
    CREATE VIEW contacts AS SELECT private_email AS address FROM customer;
    CREATE VIEW by_address AS SELECT id FROM customer WHERE private_email > 'S';
    CREATE VIEW packed AS SELECT to_jsonb(c) AS everything FROM customer c;
    CREATE MATERIALIZED VIEW paid AS SELECT person FROM payroll;
    CREATE VIEW paid_again AS SELECT * FROM paid;
    CREATE VIEW statistics AS SELECT histogram_bounds::text FROM pg_stats;
    CREATE FUNCTION top_earner() RETURNS text LANGUAGE sql AS 'SELECT max(person) FROM public.payroll';
    CREATE VIEW earner AS SELECT top_earner();
    CREATE TABLE login (id int, pin text, hint text GENERATED ALWAYS AS (left(pin, 6)) STORED) PARTITION BY RANGE (id);
    CREATE TABLE login_old PARTITION OF login DEFAULT;
    INSERT INTO login VALUES (1, '{SECRET}1');
    CREATE TABLE card (number text PRIMARY KEY, brand text);
    CREATE TABLE charge (id int, card text REFERENCES card);
    ANALYZE;
"""
LISTS = AccessOptions(
    exclude_tables=["payroll", "search.*"], exclude_columns=["public.customer.private_*", "login.pin", "card.number"]
)
WRITES = [
    "DELETE FROM customer",
    "UPDATE customer SET name = 'x'",
    "INSERT INTO customer (id) VALUES (99)",
    "TRUNCATE customer CASCADE",
    "DROP TABLE customer CASCADE",
    "CREATE TABLE copied AS SELECT 1",
    "SELECT * INTO copied FROM customer",
    "WITH gone AS (DELETE FROM archive.customer RETURNING id) SELECT * FROM gone",
    "SELECT 1; COMMIT; DELETE FROM archive.customer",
    "SELECT 1) AS query; DELETE FROM archive.customer; SELECT * FROM (SELECT 1",
    "SELECT * FROM customer FOR UPDATE",
    "SET TRANSACTION READ WRITE",
    "EXPLAIN ANALYZE DELETE FROM archive.customer",
    "DO $$ BEGIN DELETE FROM archive.customer; END $$",
    "COPY customer TO STDOUT",
    """SELECT nextval('"Order_id_seq"')""",
    "SELECT set_config('transaction_read_only', 'off', true)",
    "SELECT pg_advisory_lock(1)",
    "SELECT lo_create(0)",
]
HIDDEN = [
    "SELECT private_email FROM customer",
    'SELECT "private_email" FROM public.customer',
    "SELECT public.customer.private_email FROM public.customer",
    "SELECT (c).private_email FROM customer c",
    "SELECT e FROM customer AS c (a, b, c, d, e)",
    "SELECT id FROM customer WHERE private_email LIKE 'S%'",
    "SELECT id FROM customer ORDER BY private_email",
    "SELECT 1 FROM customer a JOIN customer b USING (private_email)",
    r'SELECT U&"private\005femail" FROM customer',
    "SELECT private_emai FROM customer",
    "SELECT * FROM payroll",
    "TABLE public.payroll",
    "SELECT * FROM shop.public.payroll",
    "SELECT * FROM search.key",
    "SELECT (NULL::payroll).*",
    "SELECT 'payroll'::regclass",
    "SELECT histogram_bounds FROM pg_stats",
    "SELECT column_name FROM information_schema.columns",
    "SELECT * FROM pg_catalog.pg_attribute",
    "SELECT query_to_xml('SELECT * FROM public.payroll', true, true, '')",
    "SELECT public.top_earner()",
    "SELECT current_setting('data_directory')",
    *(f"SELECT * FROM {name}" for name in ("contacts", "by_address", "packed", "paid", "paid_again", "earner")),
    "SELECT * FROM statistics",
    "SELECT pin FROM login_old",
    "SELECT hint FROM login",
    "SELECT card FROM charge",
]
ORDINARY = [
    "select NAME from Customer where city ilike 'os%' and joined > '2020-06-01' order by 1 desc limit 3; -- why",
    'SELECT c.name, sum(o."Total %") total FROM customer c LEFT JOIN "Order" o ON o.customer_id = c.id GROUP BY c.id',
    "SELECT city, count(*) FILTER (WHERE id > 5) FROM customer GROUP BY city HAVING count(*) > 1 ORDER BY count, city",
    "SELECT id, rank() OVER (PARTITION BY city ORDER BY joined DESC NULLS LAST) FROM customer",
    "SELECT DISTINCT ON (city) city, name FROM customer ORDER BY city, id",
    "WITH RECURSIVE r(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT * FROM r",
    "WITH customer AS (SELECT id FROM customer WHERE id < 3) SELECT * FROM customer",
    "SELECT a.id, b.id FROM archive.customer a, public.customer b WHERE a.id = b.id",
    "SELECT customer.name, archive.customer.id FROM archive.customer",
    "SELECT name FROM customer EXCEPT SELECT name FROM archive.customer",
    "SELECT extract(year FROM at), date_trunc('month', at)::date, to_char(at, 'Mon') FROM \"Order\"",
    "SELECT at - interval '1 day', at AT TIME ZONE 'UTC', CAST(value AS double precision) FROM \"Order\"",
    "SELECT extra->>'k', tags[2], 'a' = ANY (tags), CASE WHEN paid THEN 1 END FROM \"Order\" WHERE mood = 'calm'",
    """SELECT id FROM "Order" WHERE "user" IN ('it''s \\ 1', E'it\\'s \\\\ 2', $$it's \\ 3$$) /* a /* b */ c */""",
    'SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY value), round(avg("Total %"), 1) FROM "Order"',
    'SELECT name FROM customer c WHERE NOT EXISTS (SELECT 1 FROM "Order" WHERE customer_id = c.id)',
    "SELECT substring(name FROM 2 FOR 3), trim(both 'C' from name), name || '%s' AS \"é\" FROM customer",
    'SELECT format(\'%s (%s)\', "user", id), extract(minutes FROM at) FROM "Order"',
    "SELECT * FROM cities NATURAL JOIN (SELECT city, id FROM customer) t",
]


@pytest.fixture(scope="module")
def shop_url(running_server):
    running_server.create("shop", SHOP)
    return running_server.url("shop", "owner")


@pytest.fixture
def shop(server, shop_url):
    with closing(PostgresDatabase(shop_url, QueryLimits(), Access(LISTS))) as database:
        yield database


def test_writes_are_refused_and_change_nothing(server, shop):
    def state():
        with server.connect("shop") as connection:
            tables = ["customer", "archive.customer", '"Order_id_seq"', "pg_tables", "pg_largeobject_metadata"]
            return [connection.execute(f"TABLE {table}").fetchall() for table in tables]

    before = state()
    assert [sql for sql in WRITES if not shop.run(sql).error] == []
    assert {shop.run(sql).error for sql in WRITES[:8]} == {"only reading is allowed"}
    assert state() == before


def test_the_transaction_is_read_only_even_without_the_guard(server, shop_url):
    with closing(Server(shop_url, QueryLimits())) as bare, bare.transaction() as transaction:
        result, _ = transaction.run(Guarded("""SELECT nextval('public."Order_id_seq"')""", set()))
    assert "read-only transaction" in result.error


def test_what_is_hidden_cannot_be_named_and_errors_do_not_suggest_it(shop):
    for sql in HIDDEN:
        error = shop.run(sql).error
        assert error and SECRET not in error and ("private_email" in sql or "private_email" not in error), sql


def test_a_hidden_column_fails_just_as_an_absent_one(shop):
    hidden, absent = (shop.run(f"SELECT {name} FROM customer").error for name in ("private_email", "nope"))
    assert hidden.replace("private_email", "nope") == absent == 'column "nope" does not exist'


def test_stars_and_whole_rows_have_only_the_allowed_columns(shop):
    result = shop.run("SELECT *, c::text, jsonb_build_array(c) FROM customer c WHERE id = 1")
    assert result.columns[:5] == ["id", "name", "city", "joined", "c"] and SECRET not in str(result)


def test_the_schema_lacks_all_that_would_show_what_is_hidden(shop):
    assert [table.describe() for table in shop.lookup.tables] == [
        "archive.customer(id, name)",
        '"Order"(id, customer_id -> customer.id, "Total %", "user", mood enum, paid boolean, at timestamptz, '
        "tags text[], extra jsonb, value)",
        "card(brand)",
        "charge(id)",
        "cities(city)",
        "customer(id, name, city, joined date)",
        "login(id)",
    ]


def test_ordinary_queries_give_what_the_server_gives_for_them(shop, shop_url):
    with closing(Server(shop_url, QueryLimits())) as bare, bare.transaction() as transaction:
        transaction.ask("SELECT set_config('search_path', 'public', true)")
        for sql in ORDINARY:
            result, wanted = shop.run(sql), transaction.ask(sql)
            assert wanted and not result.error, (sql, result.error)
            assert sorted(result.rows, key=repr) == sorted(wanted, key=repr), sql


def test_every_table_can_be_sampled(shop):
    assert [result.error for result in map(shop.sample, shop.lookup.tables) if result.error] == []


@pytest.mark.parametrize(
    "sql",
    ["", ";", "SELECT 'open", "SELECT /* open", "SELECT (1", "SELECT \0", "SELECT 1" + " " * 10**5, "SELECT `a`"],
    ids=lambda sql: repr(sql[:14]),
)
def test_broken_text_is_an_error_and_no_crash(shop, sql):
    assert shop.run(sql).error
