"""Parquet, and Arrow as Feather and `save_to_disk` write it."""

# ruff: noqa: E731

import json
import math
from collections.abc import Callable, Iterable
from datetime import datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.formats.cells import Shown, iso
from upturn.store.formats.sheets import Sheet

BATCH_ROWS = 256  # Few, since a long text that repeats is stored once, and takes its full size in every row.
Convert = Callable[[Any], Any]


def read_arrow(path: Path, name: str, raw: bytes) -> Sheet:
    records: list[tuple[str, dict[str, Any]]] = []
    try:
        schema, batches = _open(path, raw)
        if twice := [column for column in schema.names if schema.names.count(column) > 1]:
            raise InputError(f"{path}: there are two columns named {twice[0]}")
        converters = [_converter(path, field.type, 1) for field in schema]
        size = 0
        for batch in batches:
            limits.require_size(path, size := size + batch.nbytes, unpacked=True)
            limits.require_rows(path, len(records) + batch.num_rows)
            columns = [map(convert, array.to_pylist()) for convert, array in zip(converters, batch, strict=True)]
            for cells in zip(*columns, strict=True):
                records.append((f"row {len(records) + 1}", dict(zip(schema.names, cells, strict=True))))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path}: the file is damaged or cut short: {str(error).strip():.200}") from None
    return Sheet(name, schema.names, records)


def _open(path: Path, raw: bytes) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    if raw.startswith(b"PAR1"):
        file = pq.ParquetFile(pa.BufferReader(raw))
        limits.require_rows(path, file.metadata.num_rows)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.require_size(path, sum(group.total_byte_size for group in groups), unpacked=True)
        return file.schema_arrow, file.iter_batches(BATCH_ROWS, use_threads=False)
    if raw.startswith(b"ARROW1"):
        feather = pa.ipc.open_file(raw)
        return feather.schema, map(feather.get_batch, range(feather.num_record_batches))
    stream = pa.ipc.open_stream(raw)
    return stream.schema, stream


def _converter(path: Path, kind: pa.DataType, depth: int) -> Convert:
    """To the value that JSON would hold."""
    if depth > limits.MAX_DEPTH:
        raise limits.too_deep(path)
    convert: Convert
    if pa.types.is_struct(kind):
        members = {field.name: _converter(path, field.type, depth + 1) for field in kind}
        # Arrow gives every object the keys of all the others, as nulls.
        convert = lambda cell: {key: members[key](value) for key, value in cell.items() if value is not None}
    elif pa.types.is_map(kind):
        inner = _converter(path, kind.item_type, depth + 1)
        convert = lambda cell: {str(key): inner(value) for key, value in cell}
    elif pa.types.is_dictionary(kind):
        return _converter(path, kind.value_type, depth)
    elif isinstance(kind, pa.JsonType):
        convert = json.loads
    elif pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        inner = _converter(path, kind.value_type, depth + 1)
        convert = lambda cell: list(map(inner, cell))
    elif pa.types.is_floating(kind):
        convert = _float if kind.bit_width == 64 else lambda cell: _float(float(str(_narrow(kind)(cell))))
    elif pa.types.is_decimal(kind):
        convert = lambda cell: int(cell) if cell == int(cell) else Shown.of(float(cell), f"{cell:f}")
    elif pa.types.is_temporal(kind):
        convert = _moment
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        convert = _text_if_it_is
    elif isinstance(kind, pa.UuidType):
        convert = str
    else:
        return lambda cell: cell
    return lambda cell: None if cell is None else convert(cell)


def _narrow(kind: pa.DataType) -> Convert:
    """NumPy prints a 32-bit 0.1 as 0.1, and Python as 0.10000000149011612."""
    return kind.to_pandas_dtype()


def _float(cell: float) -> float | None:
    return None if math.isnan(cell) else cell


def _moment(cell: Any) -> str:
    """pandas keeps dates as midnights."""
    return iso(cell.date() if isinstance(cell, datetime) and cell.timetz() == time() else cell)


def _text_if_it_is(cell: bytes) -> str | bytes:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell
