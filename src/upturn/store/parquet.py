"""The one Parquet writer, and its reader. Equal rows give equal bytes, which is what stops DVC's reruns.

A shard is a row group. So a table of any size is one file, and no reader can miss a part of it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from upturn.errors import InputError, require_version
from upturn.hashing import digest
from upturn.store.files import replacing
from upturn.store.schemas import TABLE_FORMAT, Table

SHARDS = "upturn.shards"  # In the footer: a hash of their sizes.
Rows = Iterable[Mapping[str, Any]]


@contextmanager
def shard_writer(path: Path, table: Table) -> Iterator[Callable[[Rows], None]]:
    """Each call of what it yields adds a shard."""

    def add(rows: Rows) -> None:
        shard = pa.Table.from_pylist(list(rows), schema=table.schema)
        writer.write_table(shard, row_group_size=max(len(shard), 1))
        sizes.append(len(shard))

    sizes: list[int] = []
    with replacing(path) as draft, pq.ParquetWriter(draft, table.schema, compression="zstd") as writer:
        yield add
        writer.add_key_value_metadata({SHARDS: digest(sizes)})


def write_table(path: Path, table: Table, rows: Rows) -> None:
    with shard_writer(path, table) as add:
        add(rows)


def read_table(path: Path, table: Table) -> list[dict[str, Any]]:
    return [row for shard in table_shards(path, table) for row in shard]


def table_shards(path: Path, table: Table) -> Iterator[list[dict[str, Any]]]:
    with _opened(path, table) as file:
        for number in range(file.num_row_groups):
            yield file.read_row_group(number).to_pylist()


def rows_with(path: Path, table: Table, column: str, values: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Those that have one of the values in that column. The others never become Python's objects."""
    import pyarrow.compute as pc

    wanted = pa.array(list(values), pa.string())
    with _opened(path, table) as file:
        for batch in file.iter_batches():
            yield from batch.filter(pc.is_in(batch[column], wanted)).to_pylist()


def count_rows(path: Path, table: Table) -> int:
    with _opened(path, table) as file:
        return int(file.metadata.num_rows)


def is_cut_as_written(path: Path, table: Table) -> bool:
    """Another program may have written it anew, with other row groups."""
    with _opened(path, table) as file:
        sizes = [file.metadata.row_group(number).num_rows for number in range(file.num_row_groups)]
        return bool(file.metadata.metadata.get(SHARDS.encode()) == digest(sizes).encode())


@contextmanager
def _opened(path: Path, table: Table) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; `upturn run` or `dvc pull` makes it")
    try:
        with pq.ParquetFile(path) as file:
            metadata = file.schema_arrow.metadata or {}
            version = metadata.get(b"upturn.format", b"")
            require_version(path, int(version) if version.isdigit() else None, TABLE_FORMAT)
            if metadata.get(b"upturn.table") != table.name.encode():
                raise InputError(f"{path}: this is not a table of {table.name}")
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: this is not a readable Parquet file: {error}") from None
