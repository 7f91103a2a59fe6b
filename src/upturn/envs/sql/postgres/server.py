"""Read-only transactions on a server, bounded in time, rows and bytes. They are always rolled back."""

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from upturn.envs.sql.executor import QueryLimits, Result, Row
from upturn.envs.sql.postgres.guard import MARK, Guarded, unmarked
from upturn.envs.sql.worker import MAX_VALUE_BYTES
from upturn.errors import InputError, Outage

Connection = psycopg.Connection[Row]
TOO_LARGE = "the result is too large"
DIGITS = 12  # Of a fraction. Sums of floats differ in their last digits with the order of the rows.
# SQLSTATEs that say nothing about the query: the connection, a standby's conflict, locks, shutdown, disks and files.
NOT_THE_QUERYS = ("08", "25P03", "28", "3D", "40", "53100", "53300", "55P03", "57", "58", "72", "XX001", "XX002")
LOGIN_FAULTS = ("password", "does not exist", "pg_hba.conf", "permission denied", "invalid")
SETTINGS = {
    "search_path": "pg_catalog, pg_temp",  # The guard relies on it.
    "standard_conforming_strings": "on",
    "DateStyle": "ISO",  # The server's order of day and month stays.
    "IntervalStyle": "postgres",
    "extra_float_digits": "1",
    "jit": "off",
    # Rows come in the same order every time, and a query takes one core.
    "synchronize_seqscans": "off",
    "max_parallel_workers_per_gather": "0",
}


class Transaction:
    """All its queries see the data of one moment."""

    def __init__(self, connection: Connection, limits: QueryLimits, search_path: list[str]) -> None:
        self._connection, self._limits, self.search_path = connection, limits, search_path

    def ask(self, sql: str) -> list[Row]:
        """For queries that no model wrote."""
        return self._connection.execute(sql).fetchall()

    def run(self, query: Guarded) -> tuple[Result, str | None]:
        """And the SQLSTATE of its error."""
        for name in sorted(query.qualifiers):
            if self._connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [name]).fetchone():
                return Result([], [], f"there is no such table in {name}; if that is an alias, choose another"), None
        started = time.monotonic()
        try:
            return self._fetch(query.sql), None
        except psycopg.Error as error:
            late = error.sqlstate == "57014" and time.monotonic() - started >= self._limits.seconds
            if not late and (error.sqlstate is None or error.sqlstate.startswith(NOT_THE_QUERYS)):
                raise
            message = error.diag.message_primary or "the query failed"  # Never its hint, detail or context.
            message = "the query takes too long" if late else TOO_LARGE if MARK + TOO_LARGE in message else message
            return Result([], [], unmarked(message)), error.sqlstate
        finally:
            if not self._connection.closed:
                self._connection.execute("ROLLBACK TO clean")

    def _fetch(self, sql: str) -> Result:
        # A huge row fails on the server, by a cast that cannot be worked out in advance. It never comes here.
        bounded = (
            f"SELECT * FROM ({sql} LIMIT {self._limits.rows + 1}) AS result WHERE CASE "
            f"WHEN octet_length((result.*)::text) <= {MAX_VALUE_BYTES} THEN true "
            f"ELSE ('{MARK}{TOO_LARGE}' || left((result.*)::text, 0))::boolean END"
        )
        rows, size = [], 0
        with self._connection.cursor() as cursor, closing(cursor.stream(bounded)) as stream:  # type: ignore[type-var]
            for row in stream:
                rows.append(row)
                size += sum(map(sys.getsizeof, row))
                if len(rows) > self._limits.rows or size > self._limits.megabytes * 2**20:
                    return Result([], [], TOO_LARGE)
            return Result([unmarked(column.name) for column in cursor.description or ()] if rows else [], rows)


class Server:
    """Safe to use from many threads, each of which gets a connection."""

    def __init__(self, url: str, limits: QueryLimits) -> None:
        self.url, self.limits = url, limits
        self._idle: list[Connection] = []

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        connection = None
        try:
            connection, search_path = self._begin()
            yield Transaction(connection, self.limits, search_path)
            connection.execute("ROLLBACK")
        except BaseException as error:
            if connection:
                connection.close()
            if isinstance(error, psycopg.Error):
                cause = error.diag.message_primary or _first_line(error)
                raise Outage(f"{self.url}: the server failed: {unmarked(cause)}") from None
            raise
        self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _begin(self) -> tuple[Connection, list[str]]:
        with suppress(IndexError, psycopg.OperationalError):  # The server may have closed it while it was idle.
            return self._prepared(self._idle.pop())
        return self._prepared(self._connect())

    def _prepared(self, connection: Connection) -> tuple[Connection, list[str]]:
        """Settings last for the transaction only, so that a pooler such as PgBouncer can stand in between."""
        milliseconds = math.ceil(self.limits.seconds * 1000)
        settings = SETTINGS | {
            "statement_timeout": milliseconds,
            "lock_timeout": math.ceil(milliseconds / 2),
            "idle_in_transaction_session_timeout": 60_000,
        }
        if connection.info.parameter_status("is_superuser") == "on":  # Nobody else may set it.
            settings["temp_file_limit"] = f"{self.limits.megabytes}MB"
        steps = [
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))",
            *(f"SET LOCAL {name} = '{value}'" for name, value in settings.items() if name != "search_path"),
            f"SET LOCAL search_path = {settings['search_path']}",
            "SAVEPOINT clean",
        ]
        try:
            cursor = connection.execute("; ".join(steps))
            cursor.nextset()
            return connection, [schema for (schema,) in cursor]
        except BaseException:
            connection.close()
            raise

    def _connect(self) -> Connection:
        defaults: dict[str, Any] = {"fallback_application_name": "upturn", "keepalives_idle": 30}
        defaults |= {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": 10}
        try:
            parameters: dict[str, Any] = defaults | conninfo_to_dict(self.url) | {"client_encoding": "UTF8"}
            connection = psycopg.connect(autocommit=True, prepare_threshold=None, **parameters)
        except (psycopg.ProgrammingError, UnicodeError) as error:
            raise InputError(f"env.source is not an address that libpq takes: {_first_line(error)}") from None
        except psycopg.Error as error:
            cause = _first_line(error).rpartition(" failed: ")[2] if "FATAL" not in str(error) else _fatal(error)
            if any(fault in cause for fault in LOGIN_FAULTS):
                advice = "; the password comes from PGPASSWORD or ~/.pgpass" if "password" in cause else ""
                raise InputError(f"{self.url}: cannot log in: {cause}{advice}") from None
            raise Outage(f"{self.url}: the server cannot be reached: {cause}") from None
        # Python's own types cannot hold every value (the date 'infinity'), nor be counted (lists and maps).
        own: dict[str, type[Loader]] = {"bool": _Truth, "numeric": _Number, "float4": _Number, "float8": _Number}
        for kind in connection.adapters.types:
            if kind.name not in ("int2", "int4", "int8", "oid", "bytea"):
                connection.adapters.register_loader(kind.oid, own.get(kind.name, TextLoader))
            if kind.array_oid:
                connection.adapters.register_loader(kind.array_oid, TextLoader)
        return connection


class _Truth(Loader):
    def load(self, data: Buffer) -> str:
        return "true" if bytes(data) == b"t" else "false"


class _Number(Loader):
    """So that 2.50, 2.5 and a float near it are equal."""

    def load(self, data: Buffer) -> int | float:
        whole, _, fraction = bytes(data).partition(b".")
        if whole.lstrip(b"-").isdigit() and len(whole) < 100 and not fraction.strip(b"0"):
            return int(whole)
        number = float(f"{float(bytes(data)):.{max(DIGITS, len(whole) + 2)}g}")
        return math.nan if math.isnan(number) else number  # In a row, this one object is equal to itself.


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _fatal(error: Exception) -> str:
    return str(error).partition("FATAL:")[2].partition("\n")[0].strip()
