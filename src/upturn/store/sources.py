"""Sources of rows: a file, a folder of files whose names say their splits, or a Hugging Face data set."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from upturn.errors import InputError, without_passwords
from upturn.notices import warn_once
from upturn.records import Split
from upturn.store.cards import CARD, choose_files, configs_in
from upturn.store.columns import Columns, Fields
from upturn.store.folders import files_in, split_named, tables_in
from upturn.store.formats import limits
from upturn.store.formats.cells import as_value
from upturn.store.formats.sheets import NoTable, matches
from upturn.store.hub import fetch, is_on_hub
from upturn.store.readers import Sheet, is_table, pick, read_sheets, rows_of

__all__ = ["Fields", "Row", "files_in", "is_local", "read_source"]


@dataclass(frozen=True, slots=True)
class Row:
    where: str  # The file and the place in it, for messages.
    cells: Mapping[str, Any]  # By column, in lower case. Each field that was found is there under its own name too.
    split: Split | None
    around: Mapping[str, Any] = field(default_factory=dict)  # What else is in the JSON object that wraps the rows.
    folder: Path = Path()  # That of its file.

    def text(self, field: str, *, required: bool = False, indented: bool = False) -> str:
        """With `indented`, the first line keeps its indentation, as a program's must."""
        if required and field not in self.cells:
            raise InputError(
                f"{self.where}: there is no {field}; the row has {', '.join(self.cells):.200}. "
                f"If one of those is it, set env.columns.{field}"
            )
        return pick(self.cells, self.where, field, indented=indented)

    def value(self, field: str) -> Any:
        """A list or an object, also where a cell holds it as text. Other values are as they are; None if empty."""
        return as_value(self.cells.get(field), self.where, field)


def is_local(source: str) -> bool:
    return "://" not in source


def read_source(
    source: str, fields: Fields, columns: Mapping[str, str] | None = None, *, setting: str = "env.columns"
) -> dict[str, list[Row]]:
    """The rows of each file, by its path in the source.

    `columns` maps a field to the user's own column for it, and messages call it by the name `setting`.
    """
    finder = Columns(fields, columns or {}, setting)
    found: dict[str, list[Row]] = {}
    count = 0
    for name, file, split, sheets in _files(source, finder):
        rows = found.setdefault(name, [])
        for sheet in sheets:
            of_sheet = (split_named(sheet.name) if len(sheets) > 1 else None) or split
            for place, cells in rows_of(file, sheet, finder.expect):
                finder.fill(cells, where := f"{file}, {place}")
                rows.append(Row(where, cells, finder.split_of(cells, where, of_sheet), sheet.around, file.parent))
        limits.require_rows(source, count := count + len(rows))
    if not count:
        raise InputError(f"{source}: the {'file' if Path(source).is_file() else 'source'} has no rows")
    finder.require_mapped(source, next(rows[0].cells for rows in found.values() if rows))
    return found


def _files(source: str, finder: Columns) -> Iterator[tuple[str, Path, Split | None, list[Sheet]]]:
    if is_on_hub(source):
        root, files = fetch(source)
    elif not is_local(source):
        raise InputError(
            f"{without_passwords(source)}: an address is not read; download the file, or name a data set as "
            "hf://owner/name"
        )
    elif (root := Path(source)).is_dir():
        files = _in_folder(root)
    else:
        yield root.name, root, None, read_sheets(files_in(root)[0], finder.expect)
        return
    faults, any_read = [], False
    for name, split in files.items():
        try:
            sheets = _with_columns(file := root / name, finder)
        except InputError as error:
            if isinstance(error, NoTable) and not is_table(file):
                continue
            if split or not isinstance(error, NoTable):  # A whole split must not go missing.
                raise
            faults.append(str(error))
        else:
            any_read = True
            yield name, file, split, sheets
    if not any_read:
        raise InputError(faults[0] if faults else f"{source}: the folder has no CSV, Excel, JSON or Parquet file")
    for fault in faults:
        warn_once(f"{fault}; the file is passed over")


def _in_folder(root: Path) -> dict[str, Split | None]:
    names = [file.relative_to(root).as_posix() for file in tables_in(root)]
    files = choose_files(str(root), names, configs_in(root))
    if others := [name for name in names if name not in files and is_table(Path(name))]:
        warn_once(f"{root}: these are not in the default config of {CARD}, and are not read: {', '.join(others):.300}")
    return files


def _with_columns(file: Path, finder: Columns) -> list[Sheet]:
    sheets = read_sheets(file, finder.expect)
    if not is_table(file) and not any(len(sheet.header) > 1 for sheet in sheets):
        raise NoTable(f"{file}: this is prose")
    if sheets and not any(matches(sheet.header, finder.bare_names) or not sheet.records for sheet in sheets):
        has = ", ".join(sheets[0].header)
        raise NoTable(f"{file}: there is no column named {' or '.join(finder.expect[:6])}; it has {has:.200}")
    return sheets
