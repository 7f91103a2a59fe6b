"""Where a repository's tests are run, and which of its files the agent may see and change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from upturn.envs.code.mutation import OTHER_LANGUAGES, with_line
from upturn.envs.code.repository.trees import Files
from upturn.envs.code.text import steady
from upturn.sandboxes import Outcome, Sandbox

TESTS = re.compile(r"(^|/)((tests?|specs?|__tests__)/|tests?([_.-]|[A-Z])[^/]*$)|([_.-](test|spec)s?|Tests?)\.\w+$")
SETTINGS = re.compile(
    r"(^|/)(conftest\.py|(site|user)customize\.py|setup\.py|noxfile\.py|[Mm]akefile|package\.json|pom\.xml"
    r"|[^/]*\.(ini|cfg|toml|pth|gradle|config\.\w+))$"
)
SOURCES = (".py", ".h", ".hpp", *OTHER_LANGUAGES)
Line = tuple[str, int, str]  # A file, the number of a line, and what goes there.


@dataclass(frozen=True)
class Bench:
    sandbox: Sandbox
    command: str
    protected: Sequence[str] = ()
    hidden: Sequence[str] = ()

    def is_hidden(self, path: str) -> bool:
        return matches(path, self.hidden)

    def is_test(self, path: str) -> bool:
        return bool(TESTS.search(path)) or self.is_hidden(path) or matches(path, self.protected)

    def is_protected(self, path: str) -> bool:
        return self.is_test(path) or bool(SETTINGS.search(path))

    def visible(self, files: Files) -> Files:
        return {path: data for path, data in files.items() if not self.is_hidden(path)}

    def handed_in(self, start: Files, work: Files) -> Files:
        """The protected files as they were at the start. Of the new files, only code counts."""
        own = (path for path in work if path in start or PurePosixPath(path).suffix in SOURCES)
        kept = {path: data for path, data in start.items() if self.is_protected(path)}
        return kept | {path: work[path] for path in own if not self.is_protected(path)}

    def test(self, files: Files) -> Outcome:
        return self.sandbox.run(merged(self.command), files=files)


def matches(path: str, patterns: Sequence[str]) -> bool:
    """A pattern may name a folder."""
    plain = (pattern.removeprefix("./").rstrip("/") for pattern in patterns)
    return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*") for pattern in plain)


def merged(command: str) -> list[str]:
    """A shell's command whose errors are in their places among its output."""
    return ["sh", "-c", f"exec 2>&1\n{command}"]


def report(outcome: Outcome) -> str:
    ending = f"Stopped at the limit on {outcome.limit}." if outcome.limit else ""
    return "\n".join(filter(None, [steady(outcome.stdout + outcome.stderr).rstrip(), ending]))


def changed(files: Files, line: Line | None) -> Files:
    if not line:
        return files
    path, number, text = line
    return {**files, path: with_line(files[path].decode(), number, text).encode()}
