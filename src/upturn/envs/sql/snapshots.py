"""Private copies of the user's databases. SQLite never opens the originals: even reading can make files beside them."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from upturn.errors import InputError
from upturn.store.readers import read_text

HEADER = b"SQLite format 3\0"
SIDE_FILES = ("-wal", "-journal")  # They hold committed rows, or the means to undo half-written ones.
COPY_ATTEMPTS = 3
MAX_DUMP_STEPS_PER_STATEMENT = 10**9


def files_of(database: Path) -> list[Path]:
    """The database, and those of its side files that hold something."""
    database = database.resolve()
    beside = (database.with_name(database.name + ending) for ending in SIDE_FILES)
    return [database, *(path for path in beside if path.exists() and path.stat().st_size)]


def snapshot(source: Path, target: Path) -> None:
    """Make `target` a self-contained SQLite file with the content of a SQLite file or a SQL dump."""
    try:
        with source.open("rb") as file:
            header = file.read(len(HEADER))
    except OSError as error:
        raise InputError(f"{source}: cannot be read: {error.strerror}") from None
    if header == HEADER:
        _copy(source, target)
    elif source.suffix.lower() in (".sql", ".dump", ".txt"):
        _load_dump(source, target)
    else:
        cause = "the file is empty" if not header else "it is not a SQLite database, or its header is damaged"
        raise InputError(f"{source}: {cause}; a SQL dump must be named *.sql")


def _copy(source: Path, target: Path) -> None:
    def stamps() -> list[tuple[Path, int, int]]:
        return [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files_of(source)]

    for _ in range(COPY_ATTEMPTS):
        for ending in SIDE_FILES:
            Path(f"{target}{ending}").unlink(missing_ok=True)
        before = stamps()
        for path, *_ in before:
            shutil.copyfile(path, f"{target}{path.name.removeprefix(before[0][0].name)}")
        if stamps() == before:
            break
    else:
        raise InputError(f"{source}: it kept changing while it was copied; give a copy made with sqlite3's .backup")
    try:
        with closing(sqlite3.connect(target)) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")
            connection.execute("PRAGMA ignore_check_constraints = ON")
            findings = [row[0] for row in connection.execute("PRAGMA quick_check")]
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        findings = [str(error)]
    # A NULL in a NOT NULL column is untidy, and a missing extension is a nuisance, but neither is damage.
    harmless = ("ok", "NULL value", "no such collation", "no such module", "unknown function")
    if damage := [finding for finding in findings if not finding.startswith(harmless)]:
        raise InputError(f"{source}: the database is corrupt: {damage[0].splitlines()[-1]}")


def _load_dump(source: Path, target: Path) -> None:
    def stay_in_target(action: int, *_: object) -> int:
        return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK  # VACUUM INTO too.

    with closing(sqlite3.connect(target, isolation_level=None, cached_statements=0)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("PRAGMA journal_mode = MEMORY")
        connection.set_authorizer(stay_in_target)
        connection.set_progress_handler(lambda: 1, MAX_DUMP_STEPS_PER_STATEMENT)
        for line, statement in _statements(read_text(source, keep_endings=True)):
            try:
                connection.execute(statement).fetchone()
            except (sqlite3.Error, ValueError) as error:
                raise InputError(f"{source}, line {line}: SQLite cannot run this statement: {error}") from None
        if connection.in_transaction:
            raise InputError(f"{source}: the dump ends inside a transaction, so it seems to be cut short")
        connection.execute("PRAGMA journal_mode = DELETE")


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement and the line on which it starts."""
    start, end, line = 0, 0, 1
    while start < len(text):
        end = text.find(";", end) + 1 or len(text)
        statement = text[start:end]
        if end == len(text) or "\0" in statement or sqlite3.complete_statement(statement):
            yield line + statement[: len(statement) - len(statement.lstrip())].count("\n"), statement
            line += statement.count("\n")
            start = end
