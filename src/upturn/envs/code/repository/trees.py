"""A repository's files: read from a folder or a commit, and stored in the assets."""

import io
import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from upturn.errors import InputError
from upturn.hashing import digest
from upturn.store.files import read_versioned

Files = Mapping[str, bytes]  # By their paths in the repository.
FORMAT, MAX_FILES = 1, 20_000
# The history would give each bug away, and the rest is litter or secret.
LEFT_OUT = re.compile(
    r"(^|/)(\.(git|hg|svn|venv|tox|nox|DS_Store|\w+_cache|netrc|npmrc|pypirc|env(\.[^/]*)?)|venv|__pycache__"
    r"|node_modules)(/|$)"
)


def listed(folder: Path) -> dict[str, Path]:
    """What git does not ignore, or else all files. A link counts only if it leads to a file inside."""
    if not folder.is_dir():
        raise InputError(f"{folder}: with env.test_command, env.source should be a repository's folder")
    known = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    found, root = {}, folder.resolve()
    for name in map(os.fsdecode, known.split(b"\0")) if known else _walk(folder):
        if not LEFT_OUT.search(name) and (path := folder / name).is_file() and path.resolve().is_relative_to(root):
            found[name] = path
            _require_few(folder, len(found))
    return dict(sorted(found.items()))


def read_folder(folder: Path, megabytes: int) -> Files:
    paths = listed(folder)
    try:
        _require_room(folder, sum(path.stat().st_size for path in paths.values()), megabytes)
        return {name: path.read_bytes() for name, path in paths.items()}
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None


def read_commit(folder: Path, commit: str, megabytes: int) -> Files | None:
    """None if there is no such commit."""
    if (listing := _git(folder, "ls-tree", "-r", "-l", "-z", commit)) is None:
        return None
    # A line has a mode, a type, a hash and a size, and then a tab and the path.
    entries = [(os.fsdecode(line.partition(b"\t")[2]), line.split()[:4]) for line in listing.split(b"\0") if line]
    blobs = {name: facts for name, facts in entries if facts[0].startswith(b"100") and not LEFT_OUT.search(name)}
    _require_few(folder, len(blobs))
    _require_room(folder, sum(int(facts[3]) for facts in blobs.values()), megabytes)
    wanted = b"".join(facts[2] + b"\n" for facts in blobs.values())
    stream = io.BytesIO(_git(folder, "cat-file", "--batch", given=wanted) or b"")
    return {name: stream.read(int(stream.readline().split()[2]) + 1)[:-1] for name in blobs}


class Store:
    """A tree is named by its content, and a file that many trees have is stored once."""

    def __init__(self, assets: Path) -> None:
        self.folder = assets / "repository"
        self.load = lru_cache(16)(self._load)

    def save(self, files: Files, name: str = "") -> str:
        (self.folder / "files").mkdir(parents=True, exist_ok=True)
        hashes = {path: sha256(data).hexdigest()[:32] for path, data in files.items()}
        for path, key in hashes.items():
            if not (target := self.folder / "files" / key).exists():
                target.write_bytes(files[path])
        name = name or digest(hashes)
        (self.folder / f"{name}.json").write_text(json.dumps({"format": FORMAT, "files": hashes}, sort_keys=True))
        return name

    def _load(self, name: str) -> Files:
        hashes = read_versioned(self.folder / f"{name}.json", FORMAT)["files"]
        return {path: (self.folder / "files" / key).read_bytes() for path, key in hashes.items()}


def text_of(data: bytes) -> str | None:
    """None unless it is UTF-8 text."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _walk(folder: Path) -> Iterator[str]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not LEFT_OUT.search(name)]
        yield from (Path(place, name).relative_to(folder).as_posix() for name in names)


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """None if git fails or is missing. A repository's own settings must not start a program."""
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def _require_few(folder: Path, count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"{folder}: there are more files than the limit of {MAX_FILES:,}; have git ignore some")


def _require_room(folder: Path, size: int, megabytes: int) -> None:
    if size > megabytes * 2**19:
        raise InputError(
            f"{folder}: its files take {size / 2**20:.1f} MB, which is more than half of env.sandbox.disk "
            f"({megabytes}); raise that, or have git ignore some"
        )
