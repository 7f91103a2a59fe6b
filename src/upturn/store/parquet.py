"""The one Parquet writer, and its reader. Equal rows give equal bytes, which is what stops DVC's reruns."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from upturn.errors import InputError, require_version
from upturn.store.files import replacing
from upturn.store.schemas import TABLE_FORMAT, Table


def write_table(path: Path, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path) as draft:
        pq.write_table(pa.Table.from_pylist(list(rows), schema=table.schema), draft, compression="zstd")


def read_table(path: Path, table: Table) -> list[dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; `upturn run` or `dvc pull` makes it")
    try:
        with pq.ParquetFile(path) as file:
            stored = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: this is not a readable Parquet file: {error}") from None
    metadata = stored.schema.metadata or {}
    version = metadata.get(b"upturn.format", b"")
    require_version(path, int(version) if version.isdigit() else None, TABLE_FORMAT)
    if metadata.get(b"upturn.table") != table.name.encode():
        raise InputError(f"{path}: this is not a table of {table.name}")
    rows: list[dict[str, Any]] = stored.to_pylist()
    return rows
