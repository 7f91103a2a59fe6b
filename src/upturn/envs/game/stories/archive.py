"""All the stories of a game are one file among the assets."""

import hashlib
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

FORMAT = 1


@dataclass(frozen=True)
class Story:
    files: Mapping[str, bytes]  # By suffix: `.json`, and `.z8` if it is compiled.
    text: str  # Its opening.
    start: str  # Equal for equal worlds with equal quests.
    solution: list[str]


def name_of(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(files[suffix] for suffix in sorted(files))).hexdigest()[:16]


@contextmanager
def storing(path: Path) -> Iterator[Callable[[Story], str]]:
    """Yields a function that stores a story and gives its name. Entries have no date, so the bytes repeat."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("format"), str(FORMAT))
        stored = set()

        def store(story: Story) -> str:
            if (name := name_of(story.files)) not in stored:
                stored.add(name)
                for suffix, content in story.files.items():
                    archive.writestr(zipfile.ZipInfo(name + suffix), content, zipfile.ZIP_DEFLATED)
            return name

        yield store
