"""Sources of rows: a file, or a folder of files whose names say their splits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.records import Split
from upturn.store.readers import pick, read_rows

Fields = Mapping[str, tuple[str, ...]]  # What an environment needs of a row, and the columns that usually hold it.
SPLIT_NAMES: dict[str, Split] = {"train": "train", "validation": "validation", "dev": "validation", "test": "test"}


@dataclass(frozen=True)
class Row:
    where: str  # The file and the place in it, for messages.
    cells: Mapping[str, Any]  # By column, in lower case. Each field that was found is there under its own name too.
    split: Split | None

    def text(self, field: str, *, required: bool = False) -> str:
        return pick(self.cells, self.where, field, required=required)

    def value(self, field: str) -> Any:
        """A list or an object, also where a spreadsheet's cell holds it as JSON text. None if there is none."""
        return self.cells.get(field)


def is_local(source: str) -> bool:
    return "://" not in source


def files_in(path: Path) -> list[Path]:
    """The file itself, or all in a folder but the hidden ones."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    found = (file for file in sorted(path.rglob("*")) if file.is_file())
    return [file for file in found if not any(p.startswith((".", "__MACOSX")) for p in file.relative_to(path).parts)]


def read_source(source: str, fields: Fields, columns: Mapping[str, str] | None = None) -> dict[str, list[Row]]:
    """The rows of each file. `columns` maps a field to the user's own column for it."""
    names = {
        field: ((columns or {})[field],) if field in (columns or {}) else (field, *fields[field]) for field in fields
    }
    expect = tuple(name for usual in names.values() for name in usual)
    found = {}
    for file in files_in(Path(source)):
        if Path(source).is_dir() and file.suffix not in (".json", ".jsonl", ".csv"):
            continue
        named = [SPLIT_NAMES[word] for word in re.split(r"[\W_]+", file.stem) if word in SPLIT_NAMES]
        split = named[0] if named and Path(source).is_dir() else None
        found[file.name] = [
            Row(
                f"{file}, {place}",
                row | {field: row[name] for field, usual in names.items() for name in usual[::-1] if name in row},
                split,
            )
            for place, row in read_rows(file, expect)
        ]
    return found
