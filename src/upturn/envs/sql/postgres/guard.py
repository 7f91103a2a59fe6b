"""Rewrites a query so that it cannot name anything on the server but what is allowed, whoever has logged in.

Nothing here looks for attacks. Every name outside the vocabulary gets a mark that nothing on the server has, and each
allowed table is supplied under its marked name, as a common table expression of its allowed columns. So an excluded
column, a system catalog and `pg_read_file` are all simply absent. That rests on `_spell` alone: a mistake in following
the query's clauses can make a good query fail, and cannot make a bad one run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from upturn.envs.sql.postgres.catalog import Catalog, Exposed
from upturn.envs.sql.postgres.lexer import Refused, Token, lex, quoted
from upturn.envs.sql.postgres.vocabulary import VOCABULARY
from upturn.hashing import digest

MARK = "upturn~"
MAX_NAME_BYTES = 63
READING = ("select", "with", "values", "table", "(")
WRITING = ("insert", "update", "delete", "merge")
CLAUSES = {"select", "from", "where", "group", "having", "window", "order", "limit", "offset", "fetch", "values"}


@dataclass(frozen=True)
class Guarded:
    sql: str
    qualifiers: set[str]  # Unmarked names before a dot. The query must not run if one of them is a schema.


@dataclass
class _Level:
    """What is known of one pair of brackets, or of the whole query."""

    clause: str = ""
    tables: dict[str, Exposed] = field(default_factory=dict)  # By alias.
    grouped: list[list[str]] = field(default_factory=list)  # The names in each item of GROUP BY.


def guard(sql: str, catalog: Catalog, *, group_by_keys: bool = False) -> Guarded:
    """With `group_by_keys`, a primary key in GROUP BY brings its table's other columns, as it does for a real table."""
    tokens = _one_query(lex(sql))
    supplied = {t.text: catalog.by_name[t.text] for t in tokens if t.is_name and t.text in catalog.by_name}
    tokens = list(_resolved(tokens, catalog, supplied, group_by_keys))
    refused = catalog.reserved - VOCABULARY
    for before, token in pairwise([tokens[0], *tokens]):
        if token.syntax in refused and before.syntax not in ("as", "."):
            raise Refused("only reading is allowed" if token.text == "into" else f"{token.text} is not allowed here")
    qualifiers = {
        first.text
        for first, dot, second in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if dot.syntax == "." and first.text in VOCABULARY and second.text in VOCABULARY
    }
    tables = ", ".join(f"{_private(name)} AS NOT MATERIALIZED ({_body(table)})" for name, table in supplied.items())
    query = f"SELECT * FROM ({' '.join(map(_spell, tokens))}) AS query"
    return Guarded(f"WITH {tables} {query}" if tables else query, qualifiers)


def unmarked(text: str) -> str:
    return text.replace(MARK, "")


def _spell(token: Token) -> str:
    as_it_is = not token.is_name or (token.kind == "word" and token.text in VOCABULARY)
    return token.text if as_it_is else _private(token.text)


def _private(name: str) -> str:
    if name in VOCABULARY:
        return quoted(name)
    return quoted(MARK + (name if len((MARK + name).encode()) <= MAX_NAME_BYTES else f"{name[:9]}~{digest(name)}"))


def _body(exposed: Exposed) -> str:
    columns = ", ".join(
        f"{quoted(name)}{'::text' if exposed.kinds[name] == 'object' else ''} AS {_private(name)}"
        for name in exposed.table.columns
    )
    # Without the fence, a condition could run before a view's own, and show a row that the view hides in its error.
    fence = " OFFSET 0" if exposed.fenced else ""
    return f"SELECT {columns} FROM {quoted(exposed.schema)}.{quoted(exposed.table.name)}{fence}"


def _one_query(tokens: list[Token]) -> list[Token]:
    while tokens and tokens[-1].syntax == ";":
        tokens.pop()
    if not tokens:
        raise Refused("there is no query")
    depth = 0
    for token in tokens:
        depth += (token.syntax == "(") - (token.syntax == ")")
        if token.syntax == ";":
            raise Refused("only one statement is allowed")
        if depth < 0:
            break
    if tokens[0].syntax not in READING or (tokens[0].syntax == "with" and _writes(tokens)):
        raise Refused("only reading is allowed")
    if depth:
        raise Refused("the brackets do not match")
    return tokens


def _writes(tokens: list[Token]) -> bool:
    """For a clear message only. These words are not in the vocabulary, so they would be a syntax error."""
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    return any(a.syntax in ("(", ")") and b.syntax in WRITING and c.is_name for a, b, c in triples)


def _resolved(tokens: list[Token], catalog: Catalog, supplied: dict[str, Exposed], by_keys: bool) -> Iterator[Token]:
    """The tokens with one name for each `schema.table`, which is added to `supplied`."""
    padded = [*tokens, *[Token("sign", "")] * 4]
    mentioned = {token.text for token in tokens if token.is_name}
    everything = any(a.syntax != "(" and b.syntax == "*" for a, b in pairwise(tokens))
    levels, place = [_Level()], 0
    while place <= len(tokens):
        level, before, (token, dot, name, after) = levels[-1], padded[place - 1].syntax, padded[place : place + 4]
        word = token.syntax if before not in (".", "as") or token.kind == "sign" else "name"
        ends = word in ("union", "intersect", "except", ")") or place == len(tokens)
        if ends or (word in CLAUSES and (before, word) not in (("distinct", "from"), ("within", "group"))):
            if by_keys and level.clause == "group":
                yield from _dependants(level, None if everything else mentioned)
            levels[-1] = level = _Level(word) if word == "select" else _Level(word, level.tables)
        elif level.clause == "group" and word in ("by", ","):
            level.grouped.append([])
        elif level.grouped and word != ".":
            level.grouped[-1].append(token.text)
        is_table = before == "table" or (level.clause == "from" and before in ("from", "join", ",", "("))
        qualified = token.is_name and dot.syntax == "." and name.is_name
        exposed = catalog.by_schema.get((token.text, name.text)) if qualified else None
        if exposed and after.syntax == ".":  # schema.table.column
            token, place = name, place + 2
        elif exposed and is_table:
            token, place = Token("quoted", f"{quoted(token.text)}.{quoted(name.text)}"), place + 2
            supplied[token.text] = exposed
            alias = _alias(padded[place + 1 : place + 3], catalog)
            level.tables[alias or name.text] = exposed
            if not alias and before != "table":
                yield from (token, Token("word", "as"))
                token = name
        elif is_table and token.is_name and token.text in supplied:
            level.tables[_alias([dot, name], catalog) or token.text] = supplied[token.text]
        if word == "(":
            levels.append(_Level("from", level.tables) if is_table else _Level())
        elif word == ")":
            levels.pop()
        if place < len(tokens):
            yield token
        place += 1


def _alias(following: list[Token], catalog: Catalog) -> str | None:
    first, second = following
    if first.syntax == "as":
        return second.text
    return first.text if first.is_name and first.syntax not in catalog.reserved else None


def _dependants(level: _Level, wanted: set[str] | None) -> Iterator[Token]:
    for alias, exposed in level.tables.items():
        key = exposed.table.primary_key
        if key and all([alias, column] in level.grouped or [column] in level.grouped for column in key):
            for column in (column for column in exposed.table.columns if wanted is None or column in wanted):
                yield from (Token("sign", ","), Token("quoted", alias), Token("sign", "."), Token("quoted", column))
