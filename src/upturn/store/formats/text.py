"""From a file to its bytes, its text and its JSON."""

import bz2
import codecs
import gzip
import json
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.store.formats import limits

PACKED_ENDINGS = (".gz", ".bz2", ".xz")
_OPENERS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZh.1AY": bz2.open, b"\xfd7zXZ": lzma.open}


def read_bytes(path: Path) -> bytes:
    """Unpacked, if they are packed. The content decides, since browsers unpack a download and keep its name."""
    try:
        limits.require_size(path, path.stat().st_size)
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    opener = next((opener for magic, opener in _OPENERS.items() if re.match(magic, raw)), None)
    if opener is None:
        return raw
    try:
        with opener(path) as stream:
            while stream.read(2**22):  # Measured first, so that a file past the limit takes no memory.
                limits.require_size(path, stream.tell(), unpacked=True)
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: the compressed file is damaged or cut short: {error}") from None


def read_text(path: Path, *, keep_endings: bool = False) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any line ending. A file with no line feed never keeps its endings."""
    return decode(path, read_bytes(path), keep_endings=keep_endings)


def decode(path: Path, raw: bytes, *, keep_endings: bool = False) -> str:
    try:
        text = raw.decode(encoding := _encoding(raw)).removesuffix("\x1a")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not valid text; save the file as UTF-8") from None
    if encoding == "cp1252":
        warn_once(f"{path} is not UTF-8, and is read as Windows-1252. If its letters look wrong, save it as UTF-8.")
    return text if keep_endings and "\n" in text else with_line_feeds(text)


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _encoding(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(raw) > 1 and (raw[0] == 0) != (raw[1] == 0):
        return "utf-16-be" if raw[0] == 0 else "utf-16-le"
    # A file with any well-formed UTF-8 sequence is UTF-8, perhaps damaged. Windows-1252 would misread it silently.
    return "utf-8-sig" if raw.isascii() or not raw.decode("utf-8", "ignore").isascii() else "cp1252"


def read_json(path: Path, text: str, first_line: int = 1) -> Any:
    value, end = read_json_value(path, text, len(text) - len(text.lstrip()), first_line)
    if rest := text[end:].lstrip():
        line = first_line + text.count("\n", 0, len(text) - len(rest))
        raise InputError(f"{path}, line {line}: this is not JSON: Extra data")
    return value


_DECODER = json.JSONDecoder()


def read_json_value(path: Path, text: str, start: int, first_line: int = 1) -> tuple[Any, int]:
    """The value that begins at `start`, and where it ends."""

    def where() -> str:
        line = first_line + text.count("\n", 0, start)
        return f"{path}, line {line}"

    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: this is not JSON: {_cause(error)}") from None
    except RecursionError:
        raise limits.too_deep(where()) from None
    except ValueError:
        raise InputError(f"{where()}: the JSON has a number with thousands of digits") from None
    if text.count("[", start, end) + text.count("{", start, end) > limits.MAX_DEPTH and limits.is_too_deep(value):
        raise limits.too_deep(where())
    return value, end


def _cause(error: json.JSONDecodeError) -> str:
    """The decoder says only what it expected, also of the two slips that are common in files written by hand."""
    if error.doc.startswith(("//", "/*", "#"), error.pos):
        return "JSON has no comments"
    is_closing = error.doc.startswith(("]", "}"), error.pos) and error.doc[: error.pos].rstrip().endswith(",")
    return "remove the comma after the last item" if is_closing else error.msg
