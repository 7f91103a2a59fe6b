"""The process that runs untrusted SQL. It is started as a script and imports only the standard library.

Each request and each reply is one `marshal` value. No single guard is enough: the authorizer keeps queries read-only,
the progress handler gives a limit that repeats exactly, the heap limit bounds memory, and the alarm ends this process
when one long function call never reaches the handler.
"""

import marshal
import signal
import sqlite3
import sys
from functools import lru_cache
from typing import Any

STEPS_PER_CHECK = 10_000
MAX_VALUE_BYTES = 10**7
READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
PRAGMAS = {"table_info", "table_xinfo", "foreign_key_list"}
REFUSED_FUNCTIONS = {"load_extension", "random", "randomblob", "fts3_tokenizer"}


def authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    allowed = (
        action in READING
        or (action == sqlite3.SQLITE_FUNCTION and (second or "").lower() not in REFUSED_FUNCTIONS)
        or (action == sqlite3.SQLITE_PRAGMA and (first or "").lower() in PRAGMAS)
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


@lru_cache(maxsize=64)
def connect(uri: str, megabytes: int) -> sqlite3.Connection:
    # A cached statement would carry its step count over from one use to the next.
    connection = sqlite3.connect(f"{uri}?mode=ro&immutable=1", uri=True, isolation_level=None, cached_statements=0)
    connection.text_factory = lambda raw: raw.decode("utf-8", "replace")
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.execute(f"PRAGMA hard_heap_limit = {megabytes * 2**20}")
    connection.execute("PRAGMA temp_store = MEMORY")  # So that the heap limit covers sorting, and the disk is safe.
    # A table-valued function registers itself on first use, which the authorizer would take for a write.
    for function in ("json_each('[]')", "json_tree('[]')", *(f"pragma_{name}('')" for name in PRAGMAS)):
        connection.execute(f"SELECT * FROM {function}").fetchall()
    connection.set_authorizer(authorize)
    return connection


def run(uri: str, sql: str, steps: int, max_rows: int, megabytes: int) -> tuple[list[str], list[Any], str | None]:
    checks = iter(range(steps // STEPS_PER_CHECK))
    try:
        connection = connect(uri, megabytes)
        connection.set_progress_handler(lambda: next(checks, None) is None, STEPS_PER_CHECK)
        cursor = connection.execute(sql)
        if cursor.description is None:
            return [], [], "there is no query"
        rows, size = [], 0
        for row in cursor:
            rows.append(row)
            size += sum(map(sys.getsizeof, row))
            if len(rows) > max_rows or size > megabytes * 2**20:
                cursor.close()
                return [], [], "the result is too large"
        return [column[0] for column in cursor.description], rows, None
    except MemoryError:
        return [], [], "the query needs too much memory"
    except (sqlite3.Error, ValueError, OverflowError) as error:
        plain = {"interrupted": "the query takes too long", "not authorized": "only reading is allowed"}
        return [], [], plain.get(str(error), str(error))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    while True:
        try:
            seconds, *request = marshal.load(sys.stdin.buffer)
        except EOFError:  # The parent has finished, or was killed.
            return
        signal.setitimer(signal.ITIMER_REAL, seconds)
        reply = marshal.dumps(run(*request))
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.buffer.write(marshal.dumps(reply))  # Wrapped as bytes, so the parent reads it in one piece.
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
