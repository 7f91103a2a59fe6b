"""The little that is needed of SQL as text: quoting, and finding words outside strings."""

import re
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from functools import cache
from itertools import pairwise

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|\w+|\s+|.""",
    re.DOTALL,
)
_TAGS = {
    "filter": {"where", "having"},
    "aggregate": {"count", "sum", "avg", "min", "max"},
    "order": {"order"},
    "group": {"group"},
    "join": {"join"},
    "set": {"union", "intersect", "except"},
}


def tokens(sql: str) -> list[str]:
    """Pieces that join back into `sql`. A string, a quoted name or a comment is one piece."""
    return _TOKEN.findall(sql)


def words(sql: str) -> list[str]:
    return [token for token in tokens(sql) if not token.isspace() and not token.startswith(("--", "/*"))]


@cache
def quote(name: str) -> str:
    """A table's or column's name as a query must spell it. SQLite itself says whether it is a keyword."""
    quoted = '"' + name.replace('"', '""') + '"'
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        probe = f"WITH {quoted}({quoted}) AS (SELECT 7) SELECT {name}, {name}.{name} FROM {name} WHERE {name} = 7"
        with closing(sqlite3.connect(":memory:")) as connection, suppress(sqlite3.Error):
            if connection.execute(probe).fetchall() == [(7, 7)]:
                return name
    return quoted


def unquote(name: str) -> str:
    if len(name) > 1 and name[0] + name[-1] in ('""', "''", "``", "[]"):
        return name[1:-1].replace(name[0] * 2, name[0]) if name[0] != "[" else name[1:-1]
    return name


def as_names(sql: str, names: Collection[str]) -> str:
    """With backticks for the double quotes around these names, which are in lower case."""
    return "".join(
        f"`{name.replace('`', '``')}`" if token[0] == '"' and (name := unquote(token)).lower() in names else token
        for token in tokens(sql)
    )


def literal(value: str | int | float) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def plain_spaces(sql: str) -> str:
    """Text pasted from a page has no-break spaces, which SQLite takes for letters. Those in strings are kept."""
    return "".join(" " if token.isspace() and not token.isascii() else token for token in tokens(sql))


def tidy(sql: str) -> str:
    """The same query on one line, without comments, doubled spaces or a closing semicolon."""
    kept: list[str] = []
    for token in tokens(sql):
        if token.isspace() or token.startswith(("--", "/*")):
            token = " "
        if token in (" ", ",", ")") and kept[-1:] == [" "]:
            kept.pop()
        kept.append(token)
    return "".join(kept).strip(" ;")


def without_distinct(sql: str) -> str:
    pieces = tokens(sql)
    solid = [index for index, token in enumerate(pieces) if not token.isspace()]
    for before, index in pairwise(solid):
        if pieces[index].lower() == "distinct" and pieces[before].lower() not in ("is", "not"):  # IS DISTINCT FROM
            pieces[index] = ""
    return "".join(pieces)


def is_ordered(sql: str) -> bool:
    return ("order", "by") in pairwise(word.lower() for word in words(sql))


def overlap(a: str, b: str) -> float:
    """The Jaccard similarity of two queries' pairs of neighbouring words, as in SQL-Trail. Strings keep their case."""
    first, second = (set(pairwise(w if w[0] == "'" else w.lower() for w in words(sql))) for sql in (a, b))
    return len(first & second) / max(len(first | second), 1)


def tags_of(sql: str) -> tuple[str, ...]:
    lowered = [word.lower() for word in words(sql)]
    tags = [tag for tag, keywords in _TAGS.items() if keywords.intersection(lowered)]
    if ("(", "select") in pairwise(lowered):
        tags.append("nested")
    return tuple(tags) or ("plain",)
