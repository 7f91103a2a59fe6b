"""Where a source keeps its databases and questions: one file, a folder of tables, or one like Spider's or BIRD's."""

import filecmp
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from upturn.envs.sql.syntax import plain_spaces
from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.records import Split
from upturn.store.folders import tables_in
from upturn.store.readers import is_table
from upturn.store.sources import Row, read_source

DATABASE_ENDINGS = (".sqlite", ".sqlite3", ".db")
FIELDS = {
    "question": (),
    "query": ("sql", "gold", "gold_sql", "gold_query", "reference"),
    "database": ("db_id", "db"),
    "evidence": (),
    "difficulty": (),
}
# JSON files that ship beside the questions and are named like them.
NOT_QUESTIONS = {"tables", "predict", "tied", "gold", "mysql", "postgresql"}


@dataclass(frozen=True)
class Question:
    where: str
    text: str
    sql: str
    database: str | None
    split: Split | None
    difficulty: str | None


def find_databases(source: Path) -> dict[str, Path]:
    """By name, which is the file's without its ending."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if not source.is_dir():
        return {source.stem: source}
    found: dict[str, Path] = {}
    for path in _database_files(source):
        first = found.setdefault(path.stem, path)
        if first != path and not filecmp.cmp(first, path, shallow=False):
            raise InputError(f"{first} and {path} differ, but would both be named {path.stem}; rename one")
    if not found:
        endings = ", ".join("*" + ending for ending in DATABASE_ENDINGS)
        raise InputError(f"{source}: the folder holds no database ({endings}) and no CSV, Excel or Parquet file")
    return found


def _database_files(folder: Path) -> Iterator[Path]:
    for pattern in ("*", "*/*", "*/*/*", "*/*/*/*"):
        for path in sorted(folder.glob(pattern)):
            hidden = any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
            if path.suffix.lower() in DATABASE_ENDINGS and path.is_file() and not hidden and path.name != "Thumbs.db":
                yield path


def find_tables(source: Path) -> list[Path]:
    """The files that make one database together. There are none beside a SQLite file: BIRD describes those in CSV."""
    if not source.is_dir():
        return [source] if source.exists() and is_table(source) else []
    files = [] if any(_database_files(source)) else tables_in(source)
    for file in (file for file in files if not is_table(file)):
        warn_once(f"{file}: a .txt file is taken for notes, and is not read; if it is a table, name it .tsv or .csv")
    return [file for file in files if is_table(file)]


def find_question_files(source: Path) -> dict[Path, Split | None]:
    """A benchmark folder's question files and their splits, training files first. Its dev set is the test set."""
    named: dict[str, list[Path]] = {"train": [], "dev": [], "test": []}
    for path in sorted([*source.glob("*.json"), *source.glob("*/*.json")]) if source.is_dir() else []:
        words = set(re.split(r"[\W_]+", path.stem.lower()))
        if not words & NOT_QUESTIONS and not path.name.startswith("."):
            for name in sorted(words & named.keys())[:1]:
                named[name].append(path)
    files: dict[Path, Split | None] = dict.fromkeys(named["train"], "train")
    return files | dict.fromkeys(named["dev"] or named["test"], "test")


def read_questions(source: str, split: Split | None, columns: Mapping[str, str]) -> dict[str, list[Question]]:
    """Of each file. `split` is that of rows that have none of their own."""
    files = read_source(source, FIELDS, columns)
    has_test = any(row.split == "test" for rows in files.values() for row in rows)

    def question(row: Row) -> Question:
        text, sql = row.text("question", required=True), row.text("query", required=True)
        if evidence := row.text("evidence"):
            text = f"{text}\nHint: {evidence}" if text else text
        own = "test" if row.text("split").lower() == "dev" and not has_test else row.split
        database, difficulty = row.text("database") or None, row.text("difficulty") or None
        return Question(row.where, text, plain_spaces(sql), database, own or split, difficulty)

    return {file: list(map(question, rows)) for file, rows in files.items()}
