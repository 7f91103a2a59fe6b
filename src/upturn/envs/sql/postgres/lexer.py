"""A query as tokens, each of which is written anew. The server never sees the text that a model wrote."""

import re
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase
from typing import Literal

MAX_QUERY_CHARS = 100_000
_LETTER = r"A-Za-z_\x80-\U0010ffff"
_TOKEN = re.compile(
    rf"""(?P<space>[ \t\n\r\f]+|--[^\n\r]*)
    |(?P<comment>/\*)
    |[eE]'(?P<escaped>(?:[^'\\]|\\.|'')*+)'
    |'(?P<string>(?:[^']|'')*+)'
    |(?P<tag>\$(?:[A-Za-z_]\w*)?\$)(?P<dollars>.*?)(?P=tag)
    |"(?P<quoted>(?:[^"]|"")++)"
    |(?P<word>[{_LETTER}][{_LETTER}0-9$]*+)
    |(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?))(?![{_LETTER}])
    |(?P<sign>::|[()\[\],;.:]|(?:(?!--|/\*)[-+*/<>=~!@\#%^&|?])++)""",
    re.VERBOSE | re.DOTALL,
)
_FOLD = str.maketrans(ascii_uppercase, ascii_lowercase)  # PostgreSQL leaves other letters alone.


class Refused(Exception):
    """The query is not sent. The message is what the policy is told."""


@dataclass(frozen=True)
class Token:
    kind: Literal["word", "quoted", "constant", "sign"]
    text: str  # A name as the server would look it up; otherwise SQL.

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")

    @property
    def syntax(self) -> str:
        """The keyword or sign that it may be."""
        return self.text if self.kind in ("word", "sign") else ""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def lex(sql: str) -> list[Token]:
    if len(sql) > MAX_QUERY_CHARS:
        raise Refused("the query is too long")
    if re.search(r"[\0\ud800-\udfff]", sql):
        raise Refused("the query has a character that is not text")
    found, place = [], 0
    while place < len(sql):
        if not (match := _TOKEN.match(sql, place)):
            raise Refused(f"syntax error at or near {quoted(sql[place : place + 20])}")
        place = _end_of_comment(sql, match.end()) if match.lastgroup == "comment" else match.end()
        if match.lastgroup not in ("space", "comment"):
            found.append(_token(match.lastgroup or "", match[match.lastgroup or 0]))
    return found


def _token(kind: str, text: str) -> Token:
    if kind == "word":
        return Token("word", text.translate(_FOLD))
    if kind == "quoted":
        return Token("quoted", text.replace('""', '"'))
    if kind == "sign":
        return Token("sign", text)
    if kind == "number":
        return Token("constant", text)
    # Strings are written so that they end in the same place under any of the server's settings.
    if kind == "escaped":
        text = re.sub(r"\\.", lambda escape: "''" if escape[0] == "\\'" else escape[0], text, flags=re.DOTALL)
    else:
        text = (text.replace("'", "''") if kind == "dollars" else text).replace("\\", "\\\\")
    return Token("constant", f"E'{text}'" if "\\" in text else f"'{text}'")


def _end_of_comment(sql: str, start: int) -> int:
    depth = 1
    for mark in re.compile(r"/\*|\*/").finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise Refused("a comment is not closed")
