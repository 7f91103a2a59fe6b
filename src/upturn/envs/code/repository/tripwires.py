"""A test command says only whether it passed, and the code under test can make it say so: by an early exit, or by an
object that equals everything. So the verdict also runs the tests with one expectation made wrong, and that must fail.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

from upturn.envs.code.memo import Memo
from upturn.envs.code.mutation import BOM, with_line
from upturn.envs.code.repository.bench import Bench, Line, changed
from upturn.envs.code.repository.trees import Files, text_of
from upturn.envs.code.text import parsed

TRIES = 6
PLACE = re.compile(r"(?<![\w.-])([\w.-]{1,200}\.\w+)(?:\", line |:|\()(\d{1,7})\b")
ASSERTS = re.compile(r"assert|expect|should|require|check|[=!]= ", re.IGNORECASE)
LITERAL = re.compile(r"""(?P<text>"[^"\n]*"|'[^'\n]*')|(?<![\w.])(?P<number>\d{1,18})|\b([Tt]rue|[Ff]alse)\b""")
OPPOSITE = {"True": "False", "False": "True", "true": "false", "false": "true"}
REWRITES = [
    (r"((?:== |Equal\(.*, )\s*)([\w.]+)(\)?\s*)$", r"\1[\2]\3"),  # An expected value that is in a variable.
    (r"\bassertTrue\b", "assertFalse"),
    (r"\bassertFalse\b", "assertTrue"),
    (r"\bassert (?!\()", "assert not "),
    (r"\b(raises|assertRaises)\(\w+", r"\1(FloatingPointError"),
    (r" == ", " != "),
    (r" != ", " == "),
]


class Tripwires:
    """For one tree whose tests pass."""

    def __init__(self, bench: Bench, solved: Files) -> None:
        self.bench, self.solved = bench, solved
        texts = {path: text_of(data) for path, data in solved.items() if bench.is_test(path)}
        self.tests = {path: text.split("\n") for path, text in texts.items() if text}
        self._fails: Memo[bool] = Memo()

    def find(self, failure: str, function: str = "") -> Line | None:
        """Best is the very line that catches the bug: whatever gets past that by a trick gets past the tripwire too."""
        lines = ((path, n, new) for path, n in self._places(failure, function) for new in self._wrong(path, n))
        return next(filter(self._trips, islice(lines, TRIES)), None)

    def _trips(self, line: Line) -> bool:
        return self._fails.get(repr(line), lambda: bool(self.bench.test(changed(self.solved, line)).status))

    def _places(self, failure: str, function: str) -> Iterator[tuple[str, int]]:
        for name, number in dict.fromkeys(PLACE.findall(failure)):
            for path, lines in self.tests.items():
                is_there = PurePosixPath(path).name == name and 0 < int(number) <= len(lines)
                if is_there and ASSERTS.search(lines[int(number) - 1]):
                    yield path, int(number)
        checks = [(p, n, line) for p, lines in self.tests.items() for n, line in enumerate(lines, 1)]
        checks = [check for check in checks if ASSERTS.search(check[2])]
        checks.sort(key=lambda check: (not function or function not in check[2], check[0] not in failure))
        yield from ((path, number) for path, number, _ in checks)

    def _wrong(self, path: str, number: int) -> list[str]:
        """The line with its last literal changed, which is mostly the expected value, and with its sense turned."""
        line = self.tests[path][number - 1]
        code = re.split(r"\s(?:#|//) ", line)[0]
        rewritten = [new for old, to in REWRITES if (new := re.sub(old, to, code, count=1)) != code]
        literals = [code[: m.start()] + _other(m) + code[m.end() :] for m in list(LITERAL.finditer(code))[:-3:-1]]
        whole = "\n".join(self.tests[path])
        choices = [*literals, *rewritten[:1]]
        return [new for new in choices if not path.endswith(".py") or parsed(with_line(whole, number, new).lstrip(BOM))]


def _other(literal: re.Match[str]) -> str:
    if literal["text"]:
        return f"{literal[0][:-1]}q{literal[0][-1]}"
    return str(int(literal[0]) + 1) if literal["number"] else OPPOSITE[literal[0]]
