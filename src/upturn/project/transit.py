"""Folders on their way to a worker and back, through a DVC remote. What is there already is not sent again."""

import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.errors import InputError, Outage, UpturnError, suggestion, without_passwords
from upturn.project.commands import dvc
from upturn.store.files import link_file, replacing, write_json
from upturn.store.yaml import read_yaml

# A worker is told only these options of the remote. Its keys are its own.
PUBLIC = (
    *("name", "url", "endpointurl", "region", "profile", "user", "port"),
    *("use_ssl", "ssl_verify", "sse", "acl", "account_name", "projectname"),
)
PARCEL, PROGRAM = "parcel", "+"
PAUSES = (5.0, 30.0)
Remote = Mapping[str, str]


def remote_named(name: str) -> Remote:
    """Its options in this project, with any keys."""
    found = re.findall(r"^remote\.(.+)\.(\w+)=(.*)$", dvc("config", "--list"), re.MULTILINE)
    if not (options := {key: value for remote, key, value in found if remote == name}):
        hint = suggestion(name, {remote for remote, *_ in found}) if found else "add one with `dvc remote add`"
        raise InputError(f"workers.remote is {name}, but DVC has no such remote; {hint}")
    url = options.get("url", "")
    if without_passwords(url) != url and re.search(r"//[^/]*:[^/]*@", url):
        raise InputError(f"the DVC remote {name} has a password in its url, which Prefect would store; move it out")
    return options | {"name": name, "url": url if "://" in url else str(Path(".dvc", url).resolve())}


def public(remote: Remote) -> dict[str, str]:
    return {key: value for key, value in remote.items() if key in PUBLIC}


class Transit:
    def __init__(self, remote: Remote, folder: Path, cache: Path | None = None) -> None:
        """It works in `folder`. With no `cache`, nothing is kept of what has passed."""
        self.remote, self.folder, self.cache = remote, folder, cache

    def send(self, stored: Mapping[Path, Path], copied: Mapping[Path, Path]) -> str:
        """Returns the parcel's hash. Both have files by their places in it, and those `stored` never change."""
        with self._repository() as root:
            for place, file in stored.items():
                link_file(file, root / _wrapped(place, file))
            for place in copied.keys() - stored.keys():  # DVC makes what it takes read-only.
                (target := root / _wrapped(place, copied[place])).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(copied[place], target)
            self._dvc(root, "add", PARCEL)
            self._dvc(root, "push")
            return str(read_yaml(root / f"{PARCEL}.dvc")["outs"][0]["md5"])

    @contextmanager
    def received(self, parcel: str) -> Iterator[dict[Path, Path]]:
        """Its files, by their places."""
        with self._repository(parcel) as root:
            self._dvc(root, "pull")
            files = files_in_folders([root / PARCEL], root / PARCEL)
            for file in (file for file in files.values() if file.name.endswith(PROGRAM)):
                with replacing(file) as draft:
                    Path(shutil.copyfile(file, draft)).chmod(0o755)
            yield {Path(*(part[1:-1] for part in place.parts)): file for place, file in files.items()}

    def tidy(self, parcel: str) -> None:
        """Keep only that parcel's files in the cache."""
        with self._repository(parcel) as root:
            self._dvc(root, "gc", "--workspace", "--force")

    @contextmanager
    def _repository(self, parcel: str = "") -> Iterator[Path]:
        """One of its own, since the project's is locked by the `dvc repro` that waits for this."""
        from configobj import ConfigObj

        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.folder) as name:
            (own := Path(name, ".dvc")).mkdir()
            config = ConfigObj(str(own / "config"), encoding="utf-8")
            config["core"] = {
                "no_scm": True,
                "remote": (remote := self.remote["name"]),
                "analytics": False,
                "check_update": False,
            }
            config["core"]["site_cache_dir"] = str(own / "site")
            config["cache"] = {"type": "hardlink,copy", "dir": str(self.cache or own / "cache")}
            config[f'remote "{remote}"'] = {key: value for key, value in self.remote.items() if key != "name"}
            config.write()
            if parcel:
                write_json(Path(name, f"{PARCEL}.dvc"), {"outs": [{"md5": parcel, "hash": "md5", "path": PARCEL}]})
            yield Path(name)

    def _dvc(self, root: Path, *arguments: str) -> None:
        for pause in PAUSES:  # A short outage must not cost a finished stage.
            with suppress(UpturnError):
                dvc("--cd", str(root), *arguments)
                return
            time.sleep(pause)
        try:
            dvc("--cd", str(root), *arguments)
        except UpturnError as error:
            raise Outage(f"workers.remote ({self.remote['url']}): {without_passwords(error)}") from None


def _wrapped(place: Path, file: Path) -> Path:
    """DVC gives a meaning to names such as .dvcignore, and forgets which files of a folder are programs."""
    return Path(
        PARCEL,
        *(f"_{part}_" for part in place.parent.parts),
        f"_{place.name}{PROGRAM if file.stat().st_mode & 0o100 else '_'}",
    )


def files_in_folders(folders: Iterable[Path], within: Path = Path()) -> dict[Path, Path]:
    """By their places `within` that folder."""
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(within): file for file in files}
