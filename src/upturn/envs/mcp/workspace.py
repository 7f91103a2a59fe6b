"""What each episode's working folder starts with: `env.files`, and whatever the servers' arguments name."""

import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from upturn.envs.mcp.config import Server
from upturn.errors import InputError

MAX_BYTES = 2**28
ARCHIVE = "workspace.tar"
OWN_FOLDER = re.compile(r"^\$\{(FOLDER|workspaceFolder)\}/")
SECRET_FILE = re.compile(r"\.env(\.(?!example|sample|template)\w+)?|\.netrc|\.npmrc|id_(rsa|ecdsa|ed25519)")
NEVER_COPIED = {"__pycache__", ".DS_Store", ".venv"}


def contents(servers: Mapping[str, Server], config: Path | None, files: Path | None) -> dict[str, Path]:
    """Files and folders, by their places in the working folder."""
    if files and not files.is_dir():
        raise InputError(f"{files}: env.files should be a folder")
    found = {path.relative_to(files).as_posix(): path for path in _walk(files) if path != files} if files else {}
    if config is None:
        return found
    for name, server in servers.items():
        for word in _relative_paths(server):
            if ".." in word.parts and (config.parent / word).exists():
                raise InputError(
                    f"{config}: {name} names {word}, which is outside this file's folder; give its whole path"
                )
            for path in _walk(config.parent / word):
                found.setdefault(path.relative_to(config.parent).as_posix(), path)
    return dict(sorted(found.items()))


def _relative_paths(server: Server) -> Iterator[Path]:
    words = [*server.args, *(word.partition("=")[2] for word in server.args), *server.env.values()]
    if "-m" in server.args[:-1]:
        top = server.args[server.args.index("-m") + 1].partition(".")[0]
        words += [top, f"{top}.py"]
    paths = (Path(OWN_FOLDER.sub("", word)) for word in words if len(word.encode(errors="replace")) < 255)
    return (path for path in paths if path.parts and not path.is_absolute())


def _walk(path: Path) -> Iterator[Path]:
    if path.name not in NEVER_COPIED and (path.is_file() or path.is_dir()):
        yield path
        for inner in sorted(path.iterdir()) if path.is_dir() else ():
            if not (inner.is_symlink() and inner.is_dir() and path.resolve().is_relative_to(inner.resolve())):
                yield from _walk(inner)


def refuse_answers(places: Mapping[str, Path], holders: Iterable[Path]) -> None:
    """`holders` are the files and folders with the tasks' answers, which a server's tools could show to the agent."""
    copied = {path.resolve() for path in places.values()}
    for holder in holders:
        if holder.resolve() in copied:
            raise InputError(
                f"{holder} holds the tasks' answers, and would be copied into the agent's working folder; "
                "keep it outside env.files and the folders that the servers' arguments name"
            )


def pack(places: Mapping[str, Path], assets: Path) -> None:
    """With no owners and no times, so that the same files give the same bytes."""
    for path in places.values():
        if SECRET_FILE.fullmatch(path.name) and path.is_file():
            raise InputError(
                f"{path} may hold secrets, and the working folder is stored; move it out, and pass its values to the "
                'server as "env": {"NAME": "${NAME}"}'
            )
    sizes = {place: path.stat().st_size for place, path in places.items() if path.is_file()}
    if sum(sizes.values()) > MAX_BYTES:
        raise InputError(
            f"each episode's working folder would start with more than {MAX_BYTES >> 20} MiB, of which the largest "
            f"file is {places[max(sizes, key=sizes.__getitem__)]}; name what is only read by its whole path"
        )
    (assets / ARCHIVE).unlink(missing_ok=True)
    if not places:
        return
    with tarfile.open(assets / ARCHIVE, "w") as archive:
        for place, path in places.items():
            entry = tarfile.TarInfo(place)
            entry.mode = 0o755 if path.stat().st_mode & 0o100 else 0o644
            if place in sizes:
                entry.size = sizes[place]
                with path.open("rb") as file:
                    archive.addfile(entry, file)
            else:
                entry.type = tarfile.DIRTYPE
                archive.addfile(entry)


def unpack(assets: Path, folder: Path) -> None:
    with tarfile.open(assets / ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
