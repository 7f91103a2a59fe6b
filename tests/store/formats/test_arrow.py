from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.readers import pick, read_rows

ROWS = [{"question": "One?", "calls": [{"a": 1}]}, {"question": "Two?", "calls": [{"b": "x"}]}]


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather, write_stream])
def test_objects_do_not_gain_the_keys_of_other_rows(tmp_path, write):
    write(pa.Table.from_pylist(ROWS), path := tmp_path / "rows")
    assert read_rows(path) == [("row 1", ROWS[0]), ("row 2", ROWS[1])]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([0.1], pa.float32()), "0.1"),
        (pa.array([float("nan")]), ""),
        (pa.array([Decimal("1.50")]), "1.50"),
        (pa.array([2**62 + 1]), str(2**62 + 1)),
        (pa.array([datetime(2024, 2, 1)], pa.timestamp("ns")), "2024-02-01"),
        (pa.array(["é".encode()]), "é"),
        (pa.array(["a"]).dictionary_encode(), "a"),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_typed_cells_are_the_text_that_was_meant(tmp_path, column, expected):
    pq.write_table(pa.table({"answer": column}), path := tmp_path / "rows.parquet")
    assert pick(read_rows(path)[0][1], "here", "answer") == expected


def test_a_file_that_was_cut_short_is_refused(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), path := tmp_path / "rows.parquet")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"rows\.parquet: the file is damaged or cut short"):
        read_rows(path)


@pytest.mark.parametrize(("limit", "message"), [("MAX_BYTES", "unpacked, the file"), ("MAX_ROWS", "more rows")])
def test_a_small_file_that_stands_for_too_much_is_refused(tmp_path, monkeypatch, limit, message):
    pq.write_table(pa.table({"question": ["x" * 100] * 10_000}), path := tmp_path / "rows.parquet")
    monkeypatch.setattr(limits, limit, 9000)
    with pytest.raises(InputError, match=message):
        read_rows(path)
