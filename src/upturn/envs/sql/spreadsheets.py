"""CSV files, workbooks and Parquet files as one SQLite database, with a table for each file or sheet."""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from upturn.envs.sql.access import Access, Relation
from upturn.envs.sql.inference import Column, Mark
from upturn.envs.sql.syntax import quote
from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.store.readers import Sheet, read_sheets, unpacked_name

NOTES = re.compile(r"read ?me|notes?|info|about|cover|instructions", re.IGNORECASE)


def load_tables(files: list[Path], target: Path, database: str, access: Access, mark: Mark | None) -> None:
    """A hidden column is not even given a type, so that no message can quote it."""
    with closing(sqlite3.connect(target)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        for name, file, sheet in _sheets(files, lambda name: access.excludes((database, name))):
            if header := access.visible({(database, name): Relation(tuple(sheet.header))}).get((database, name)):
                try:
                    with connection:
                        _load(connection, name, _typed(file, sheet, header, mark))
                except sqlite3.Error as error:
                    raise InputError(f"{file}: it cannot be made the table {name}: {error}") from None


def _sheets(files: list[Path], is_excluded: Callable[[str], bool]) -> Iterator[tuple[str, Path, Sheet]]:
    taken: dict[str, Path] = {}
    stems, folders = Counter(unpacked_name(file).stem for file in files), {file.parent for file in files}
    for file in files:
        if stems[stem := unpacked_name(file).stem] > 1 and len(folders) > 1:
            stem = f"{file.parent.name}_{stem}"
        if is_excluded(stem):
            continue
        for sheet in (sheets := _tables_in(file)):
            name = stem if len(sheets) == 1 else sheet.name if len(files) == 1 else f"{stem}_{sheet.name}"
            if (first := taken.setdefault(name.lower(), file)) != file:
                raise InputError(f"{first} and {file} would both be the table {name}; rename or remove one")
            yield name, file, sheet


def _tables_in(file: Path) -> list[Sheet]:
    if not (sheets := [sheet for sheet in read_sheets(file) if sheet.header]):
        warn_once(f"{file}: the file is empty, and makes no table")
    notes = [s.name for s in sheets if len(sheets) > 1 and len(s.header) == 1 and NOTES.fullmatch(s.name)]
    for name in notes:
        warn_once(f"{file}: the sheet {name} is taken for notes, and is not read")
    return [sheet for sheet in sheets if sheet.name not in notes]


def _typed(file: Path, sheet: Sheet, header: tuple[str, ...], mark: Mark | None) -> dict[str, tuple[str, list[Any]]]:
    places = [f"{file}, {place}" for place, _ in sheet.records]
    columns = [Column(name, places, [cells.get(name) for _, cells in sheet.records]) for name in header]
    shown = {column.marks[0] for column in columns if len(column.marks) == 1}  # One column can settle another's 1,250.
    mark = mark or (shown.pop() if len(shown) == 1 else None)
    return {" ".join(column.name.split()): column.typed(mark) for column in columns}


def _load(connection: sqlite3.Connection, name: str, columns: dict[str, tuple[str, list[Any]]]) -> None:
    declared = ", ".join(f"{quote(column)} {kind}" for column, (kind, _) in columns.items())
    connection.execute(f"CREATE TABLE {quote(name)} ({declared})")
    rows = zip(*(values for _, values in columns.values()), strict=True)
    connection.executemany(f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * len(columns))})", rows)
