import bz2
import gzip
import json
import lzma

import pytest

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.formats.text import read_json, read_text

TEXT = "Café\n" * 1000


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lambda raw: bz2.compress(raw, 1), lzma.compress, bytes])
def test_the_content_says_whether_a_file_is_packed(tmp_path, pack):
    (path := tmp_path / "rows.jsonl.gz").write_bytes(pack(TEXT.encode()))
    assert read_text(path) == TEXT


def test_a_download_that_was_cut_short_is_refused(tmp_path):
    (path := tmp_path / "rows.gz").write_bytes(gzip.compress(TEXT.encode())[:-9])
    with pytest.raises(InputError, match="cut short"):
        read_text(path)


def test_the_limit_holds_for_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    (path := tmp_path / "rows.gz").write_bytes(gzip.compress(TEXT.encode()))
    with pytest.raises(InputError, match="unpacked, the file is larger"):
        read_text(path)


def test_nesting_is_read_up_to_the_limit_and_no_further(tmp_path):
    deepest = "[" * limits.MAX_DEPTH + "]" * limits.MAX_DEPTH
    assert read_json(tmp_path, deepest) == json.loads(deepest)
    with pytest.raises(InputError, match="line 2: the data is nested too deeply"):
        read_json(tmp_path, f"\n[{deepest}]")
