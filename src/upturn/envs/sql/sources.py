"""Where a source keeps its databases and questions: one file, or a folder laid out as Spider's or BIRD's."""

import filecmp
import re
from dataclasses import dataclass
from pathlib import Path

from upturn.envs.sql.syntax import plain_spaces
from upturn.errors import InputError
from upturn.records import Split
from upturn.store.readers import pick, read_rows

DATABASE_ENDINGS = (".sqlite", ".sqlite3", ".db")
SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "test": "test",
}
# JSON files that ship beside the questions and are named like them.
NOT_QUESTIONS = {"tables", "predict", "tied", "gold", "mysql", "postgresql"}


@dataclass(frozen=True)
class Question:
    place: str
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
    for pattern in ("*", "*/*", "*/*/*", "*/*/*/*"):
        for path in sorted(source.glob(pattern)):
            hidden = any(part.startswith((".", "__")) for part in path.relative_to(source).parts)
            if path.suffix.lower() in DATABASE_ENDINGS and path.is_file() and not hidden:
                first = found.setdefault(path.stem, path)
                if first != path and not filecmp.cmp(first, path, shallow=False):
                    raise InputError(f"{first} and {path} differ, but would both be named {path.stem}; rename one")
    if not found:
        raise InputError(f"{source}: the folder holds no database ({', '.join('*' + e for e in DATABASE_ENDINGS)})")
    return found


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


def read_questions(path: Path, split: Split | None) -> list[Question]:
    questions = []
    rows = read_rows(path, expect=("question", "query", "sql"))
    has_test = any(str(row.get("split")).strip().lower() == "test" for _, row in rows)
    names: dict[str, Split] = {**SPLIT_NAMES, "dev": "validation" if has_test else "test"}
    for place, row in rows:
        where = f"{path}, {place}"
        text = pick(row, where, "question", required=True)
        sql = pick(row, where, "query", "sql", "gold", "gold_sql", "gold_query", "reference", required=True)
        if evidence := pick(row, where, "evidence"):
            text = f"{text}\nHint: {evidence}" if text else text
        own = pick(row, where, "split").lower()
        if own and own not in names:
            raise InputError(f"{where}: split is {own!r}, but should be train, validation or test")
        database = pick(row, where, "db_id", "database", "db") or None
        difficulty = pick(row, where, "difficulty") or None
        questions.append(Question(place, text, plain_spaces(sql), database, names.get(own, split), difficulty))
    return questions
