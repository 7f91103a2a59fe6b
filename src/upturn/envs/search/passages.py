"""Passages, and how a page's text is cut into them. A link stays in the text, as `[[Title]]` or `[[Title|words]]`."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

MAX_TITLE_CHARS = 200
LINK = re.compile(r"\[\[([^\[\]|\n]{1,300})(?:\|([^\[\]\n]{0,300}))?\]\]")
ABBREVIATION = r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|Inc|Co|Bros|vs|ca?|e\.g|i\.e)\."
_BREAK = re.compile(rf"""{LINK.pattern}|{ABBREVIATION}|(?P<end>[.!?]["”')]?[ ](?![a-z])|[。！？\n])""")
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Passage:
    title: str  # Of its page.
    text: str  # It has no blank line, which is what parts the passages of an observation.

    def __str__(self) -> str:
        return f"{self.title}: {self.text}"


def tidy(text: str) -> str:
    """Single spaces, no blank lines, and nothing that a file, a server or a tokenizer would refuse."""
    lines = unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def one_line(text: str) -> str:
    return tidy(text).replace("\n", " ")


def title_of(text: str) -> str:
    """Without the characters that would end a link to it."""
    return one_line(text.translate(str.maketrans("[]|", "()-")))[:MAX_TITLE_CHARS].strip()


def titled(contents: str) -> tuple[str, str]:
    """The title and the text of FlashRAG's and Search-R1's `contents`, whose first line is the title."""
    first, _, rest = contents.strip().partition("\n")
    is_title = rest and len(first) <= MAX_TITLE_CHARS
    return (re.sub(r'^"(.*)"$', r"\1", first.strip()), rest) if is_title else ("", contents)


def link(title: str, words: str) -> str:
    words = title_of(words)
    return f"[[{title}]]" if words.casefold() in ("", title.casefold()) else f"[[{title}|{words}]]"


def sentences(text: str) -> Iterator[str]:
    """They keep the space or line break that follows them, so they add up to the text."""
    start = 0
    for found in _BREAK.finditer(text):
        if found["end"]:
            yield text[start : found.end()]
            start = found.end()
    if start < len(text):
        yield text[start:]


def cut(title: str, text: str, chars: int) -> list[Passage]:
    """Whole sentences, up to `chars` characters. Only a sentence longer than that is cut itself."""
    pieces = [text := tidy(text)]
    if len(text) > chars:
        pieces = [""]
        for sentence in sentences(text):
            for part in [sentence] if len(sentence) <= chars else _wrapped(sentence, chars):
                if len(pieces[-1]) + len(part) > chars:
                    pieces.append("")
                pieces[-1] += part
    return [Passage(title, piece.strip()) for piece in pieces if piece.strip()]


def _wrapped(sentence: str, chars: int) -> Iterator[str]:
    block = 50 * chars  # textwrap's time grows with the square of a word's length.
    for start in range(0, len(sentence), block):
        glued = LINK.sub(lambda found: found[0].replace(" ", "\0"), sentence[start : start + block])
        for line in textwrap.wrap(glued, chars, break_on_hyphens=False, drop_whitespace=False):
            yield line.replace("\0", " ")
