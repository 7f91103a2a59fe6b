"""Single cells: as text, and as the lists and objects that were written into them."""

import ast
import io
import json
import math
import tokenize
from datetime import date, datetime, time, timedelta
from typing import Any, Self

from upturn.errors import InputError
from upturn.notices import no_warnings
from upturn.store.formats import limits


class Shown(float):
    """A number whose text is not the plain one, such as 0.5 shown as 50%."""

    text: str

    @classmethod
    def of(cls, number: float, text: str) -> Self:
        (shown := cls(number)).text = text
        return shown

    def __str__(self) -> str:
        return self.text


class Doubtful(str):
    """A cell that no longer holds what was meant. That is an error only in a column that is used."""

    why: str

    @classmethod
    def of(cls, text: str, why: str) -> Self:
        (cell := cls(text)).why = why
        return cell


def iso(moment: date | time | timedelta) -> str:
    if isinstance(moment, timedelta):
        minutes, seconds = divmod(abs(moment.total_seconds()), 60)
        return f"{'-' * (moment.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{'0' * (seconds < 10)}{seconds:g}"
    return moment.isoformat(" ") if isinstance(moment, datetime) else moment.isoformat()


def as_text(cell: Any, where: str, column: str) -> str:
    if isinstance(cell, Doubtful):
        raise InputError(f"{where}: {column} {cell.why}")
    if isinstance(cell, dict | list | bytes):
        raise InputError(f"{where}: {column} should be text, but is {cell!r:.40}")
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))  # pandas makes floats of a column of whole numbers as soon as one is missing.
    # JSON can spell half of a surrogate pair, which no file or tokenizer takes.
    return text if (text := str(cell)).isascii() else text.encode("utf-8", "replace").decode()


def as_value(cell: Any, where: str, column: str) -> Any:
    """Text that spells a list or an object, in JSON or as Python and NumPy print them, becomes one."""
    if isinstance(cell, Doubtful):
        raise InputError(f"{where}: {column} {cell.why}")
    if not isinstance(cell, str):
        return None if isinstance(cell, float) and math.isnan(cell) else cell
    if (text := cell.strip())[:1] + text[-1:] not in ("[]", "{}"):
        return cell if text else None
    try:
        try:
            value = json.loads(text, strict=False)
        except ValueError:
            value = _printed(text)
    except _Abridged:
        raise InputError(f"{where}: {column} was cut to `...` when it was saved; save the table as Parquet") from None
    except (RecursionError, MemoryError):
        raise limits.too_deep(where) from None
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        return cell
    if limits.is_too_deep(value):
        raise limits.too_deep(where)
    return value


class _Abridged(Exception):
    pass


def _printed(text: str) -> Any:
    """NumPy prints no commas, and Python would join its `['a' 'b']` into one string."""
    pieces, after_value = [], False
    for kind, piece, *_ in tokenize.generate_tokens(io.StringIO(text).readline):
        if not piece.strip():
            continue
        is_atom = kind in (tokenize.STRING, tokenize.NUMBER, tokenize.NAME) or piece == "..."
        pieces.append(f",{piece}" if after_value and (is_atom or piece in "[{-") else piece)
        after_value = is_atom or piece in ")]}"
        if piece == "-" and pieces[-1] != piece and " -" not in text:
            raise ValueError("a subtraction")
    with no_warnings():  # Of unknown escapes.
        return _literal(ast.parse("".join(pieces), mode="eval").body)


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) if len(items) == 7 and ast.unparse(items[3]) == "...":
            raise _Abridged
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item) for item in items]
        case ast.Dict(keys, values):
            return {_literal(key): _literal(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np")), [inner]):
            return _literal(inner)
        case ast.Name("nan"):
            return None
        case ast.Constant(str() | int() | float() | None) | ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return ast.literal_eval(node)
    raise ValueError("not a literal")
