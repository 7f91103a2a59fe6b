"""A server's database as episodes and synthesis use it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from upturn.envs.sql.access import Access
from upturn.envs.sql.database import MAX_VALUE_CHARS, SAMPLED_ROWS, Database
from upturn.envs.sql.executor import QueryLimits, Result
from upturn.envs.sql.postgres.catalog import Catalog, read_catalog
from upturn.envs.sql.postgres.guard import guard
from upturn.envs.sql.postgres.lexer import Refused
from upturn.envs.sql.postgres.server import Server, Transaction
from upturn.envs.sql.schema import Run, Table
from upturn.envs.sql.syntax import is_ordered
from upturn.errors import InputError
from upturn.hashing import digest

GROUPING_ERROR = "42803"
CATALOG_SECONDS = 120


class PostgresDatabase(Database):
    """The schema is read from the server and not from the assets, so the lists hold for it as it is today."""

    engine = "PostgreSQL"

    def __init__(self, url: str, limits: QueryLimits, access: Access) -> None:
        self._server, self.access = Server(url, limits), access

    @cached_property
    def catalog(self) -> Catalog:
        with self._server.transaction() as transaction:
            transaction.ask(f"SELECT set_config('statement_timeout', '{CATALOG_SECONDS}s', true)")
            return read_catalog(transaction.ask, transaction.search_path, self.access)

    def read_tables(self) -> list[Table]:
        return [entry.table for entry in self.catalog.exposed]

    def run(self, sql: str) -> Result:
        with self.at_one_moment(self.run) as run:
            result = run(sql)
        # A plan changes with the server's statistics, and the order of the rows with it. What is shown must not.
        return result if is_ordered(sql) else replace(result, rows=sorted(result.rows, key=_place))

    @contextmanager
    def at_one_moment(self, run: Run) -> Iterator[Run]:
        """Its rows are as the server gave them. Sorted, they would pass for an `ORDER BY` that the query lacks."""
        catalog = self.catalog
        with self._server.transaction() as transaction:
            yield partial(_run, transaction, catalog)

    def sample(self, table: Table) -> Result:
        entry = self.catalog.by_schema[table.schema, table.name] if table.schema else self.catalog.by_name[table.name]
        forms = {"number": "{}", "text": f"left({{}}::text, {MAX_VALUE_CHARS + 1})"}
        cells = [forms.get(entry.kinds[name], "''::bytea").format(f"t.{table.quote(name)}") for name in table.columns]
        # An update moves a row on the disk, so the key says which rows are the first.
        order = ", ".join(f"t.{table.quote(name)}" for name in table.primary_key)
        return self.run(
            f"SELECT {', '.join(cells)} FROM {table.sql} t {order and 'ORDER BY '}{order} LIMIT {SAMPLED_ROWS}"
        )

    def state(self, version_query: str | None) -> dict[str, object]:
        """What may be seen of the schema, and the user's own sign of new data. A busy server's rows keep changing."""
        version = self.run(version_query) if version_query else Result([], [])
        if version.error:
            raise InputError(f"env.data_version: {version.error}")
        tables = {
            entry.table.describe(): [*entry.kinds.values(), *entry.table.primary_key] for entry in self.catalog.exposed
        }
        return {"tables": list(tables), "details": digest(tables), "data": digest(repr(version.rows))}

    def close(self) -> None:
        self._server.close()


def _run(transaction: Transaction, catalog: Catalog, sql: str) -> Result:
    try:
        result, state = transaction.run(guard(sql, catalog))
        if state == GROUPING_ERROR:
            result, _ = transaction.run(guard(sql, catalog, group_by_keys=True))
    except Refused as refusal:
        return Result([], [], str(refusal))
    return result


def _place(row: tuple[object, ...]) -> list[tuple[int, object]]:
    return [(0, value) if isinstance(value, int | float) and value == value else (1, repr(value)) for value in row]
