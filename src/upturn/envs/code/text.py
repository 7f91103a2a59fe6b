"""Text on its way from the policy to a sandbox, and back."""

import ast
import re

from upturn.notices import no_warnings
from upturn.records import common_length
from upturn.tools import BadCall

FENCED = re.compile(r"^[ \t]*```[ \t]*([\w+#-]*)[ \t]*\n(.*?)(?:```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
TYPESET = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u00a0", "''\"\"-- ")
UNSTEADY = {
    r"(?<= at )0x[0-9a-f]{8,}\b|\b0x[0-9a-f]{10,12}\b": "0x...",  # Masks and hashes have 8 or 16 digits.
    r"(\bin |\(|\t)\d+\.\d+ ?(m?s|seconds)\b": r"\1...s",
    r"/[^\s\"']{0,200}?upturn-\w+/work\b|/tmp/work\b": ".",
}


def parsed(source: str) -> ast.Module | None:
    """None if it is not Python. Nothing is run."""
    try:
        with no_warnings():  # Of unknown escapes.
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def as_typed(code: str) -> str:
    """Without a word processor's quotes, dashes and spaces, if those are what keeps it from being Python."""
    plain = code.translate(TYPESET)
    return plain if plain != code and not parsed(code) and parsed(plain) else code


def program_in(reply: str) -> str:
    """The reply itself, or its last fenced block of Python that defines or reads something."""
    reply = reply.replace("\r\n", "\n")
    blocks = [code for language, code in FENCED.findall(reply) if language.lower() in ("", "py", "python", "python3")]
    if not blocks or parsed(reply):
        return reply.strip("\n").rstrip()
    whole = [code for code in blocks if re.search(r"^(def|class) |input\(|stdin", code, re.MULTILINE)]
    return str((whole or blocks)[-1]).rstrip()


def steady(text: str) -> str:
    """Without addresses and timings, which would differ on a replay."""
    for pattern, constant in UNSTEADY.items():
        text = re.sub(pattern, constant, text)
    return text.encode(errors="replace").decode()


def clipped(text: str, most: int) -> str:
    """Both ends are kept: a listing matters at its start, and a test run at its end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n({len(text) - most // 2 * 2} characters left out)\n{text[-(most // 2) :]}"


def edited(text: str, old: str, new: str) -> str:
    if (count := text.count(old) if old else 0) != 1:
        raise BadCall(f"old is there {count} times; give a piece that is there once")
    return text.replace(old, new)


def smallest_edit(before: str, after: str) -> tuple[str, str]:
    """The `old` and `new` that turn one text into the other: whole words, and enough of them to occur once."""
    ours, theirs = (re.findall(r"\w+|\s+|[<>=!]+|.", text) for text in (before, after))
    head = common_length(ours, theirs)
    tail = common_length(ours[head:][::-1], theirs[head:][::-1])
    margin = 2
    while True:
        start, end = max(head - margin, 0), max(tail - margin, 0)
        old, new = ("".join(words[start : len(words) - end]) for words in (ours, theirs))
        if before.find(old) == before.rfind(old):
            return old, new
        margin *= 2
