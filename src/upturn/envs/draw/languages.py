"""What differs between SVG and plotting code: how it is asked for, found in a reply, joined and cut."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

from upturn.envs.draw import svg

T = TypeVar("T")
MAX_CODE_CHARS = 50_000
FENCED = re.compile(r"```\w{0,12}[ \t]*\n(.*?)```", re.DOTALL)
TAG = re.compile(r"""<(/?)([\w:.-]++)(?:"[^"<]*+"|'[^'<]*+'|[^"'<>])*?(/?)>""")
STATEMENT_END = re.compile(r"(?<=\S)(?=[ \t\r\n]*?\n(?![\s)\]}]|(?:else|elif|except|finally)\b)|\s*+\Z)")


class Cut(NamedTuple):
    """A place up to which code can be drawn."""

    end: int
    closing: str = ""  # What must follow it.


class Language(ABC):
    @property
    @abstractmethod
    def instruction(self) -> str: ...

    @abstractmethod
    def joined(self, codes: Sequence[str]) -> str:
        """What the renderer is given for drawings that add to each other. It may raise `NotDrawn`."""

    @abstractmethod
    def cuts(self, code: str) -> list[Cut]: ...

    def parts(self, code: str, most: int) -> list[str]:
        """Drawings that add up to the code."""
        ends = [cut.end for cut in self.cuts(code) if not cut.closing]
        return [code[start:end].strip() for start, end in pairwise([0, *thinned(ends, most)[:-1], len(code)])]

    def found_in(self, reply: str) -> str | None:
        """The code in a reply that calls no tool."""
        blocks = FENCED.findall(reply) if reply.count("```") < 100 else []
        return blocks[-1].strip() if blocks else None


@dataclass(frozen=True)
class Svg(Language):
    grid: int

    @property
    def instruction(self) -> str:
        return f'Draw in SVG, with viewBox="0 0 {self.grid} {self.grid}".'

    def joined(self, codes: Sequence[str]) -> str:
        return svg.document(codes, self.grid)

    def cuts(self, code: str) -> list[Cut]:
        cuts, closers = [], list[str]()
        for tag in TAG.finditer(code):
            is_end, name, is_empty = tag.groups()
            if not (is_end or is_empty):
                closers.append(f"</{name}>")
                continue
            if is_end:
                del closers[-1:]
            if len(closers) <= svg.MOST_DEPTH:
                cuts.append(Cut(tag.end(), "".join(reversed(closers))))
        return cuts

    def parts(self, code: str, most: int) -> list[str]:
        """Each part of a whole document is one too."""
        root = TAG.search(code)
        if not root or root[2] != "svg" or root[3]:
            return super().parts(code, most)
        return [f"{root[0]}{part}</svg>" for part in super().parts(code[root.end() : code.rfind("</svg")], most)]

    def found_in(self, reply: str) -> str | None:
        start, end = reply.find("<svg"), reply.rfind("</svg>")
        return super().found_in(reply) or (reply[start:end] + "</svg>" if 0 <= start < end else None)


class Matplotlib(Language):
    @property
    def instruction(self) -> str:
        return "Draw with matplotlib. plt and np are imported."

    def joined(self, codes: Sequence[str]) -> str:
        return "\n".join(codes)

    def cuts(self, code: str) -> list[Cut]:
        """After each statement that is not indented. The code is untrusted, so Python's parser is not asked."""
        return [Cut(found.end()) for found in STATEMENT_END.finditer(code)]


def thinned(items: Sequence[T], most: int) -> list[T]:
    """Evenly spaced, and with the last."""
    count = min(most, len(items))
    return [items[(place + 1) * len(items) // count - 1] for place in range(count)]
