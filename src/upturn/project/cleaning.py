"""`upturn gc`. DVC retrains a round whose output has changed, so the smaller output is committed to it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from upturn.project import layout
from upturn.project.commands import dvc, stale_stages
from upturn.project.stage import discard_work, is_finished
from upturn.store.checkpoints import FREED
from upturn.store.files import remove


@dataclass(frozen=True)
class Cleaning:
    rounds: list[int]  # Whose checkpoints were freed.
    freed_bytes: int
    cache_is_shared: bool


def clean(rounds: int, *, keep: int = 1, history: bool = False, dry_run: bool = False) -> Cleaning:
    """Frees the tensors of all but the last `keep` rounds. Episodes, figures and the cold start stay.

    The cache keeps what commits and experiments refer to, unless `history` is set.
    """
    before, cache = _bytes_used(), Path(dvc("cache", "dir")).resolve()
    shared = not cache.is_relative_to(Path(".dvc").resolve())  # DVC would delete the other projects' files.
    stale, recorded = stale_stages(), []
    old = [number for number in range(1, rounds - keep + 1) if _tensors(number) and not stale & {*_readers(number)}]
    if dry_run:
        return Cleaning(old, sum(_sizes([file for number in old for file in _tensors(number)]).values()), shared)
    for number in old:
        for file in _tensors(number):
            file.unlink()
        (layout.policy_after(number) / FREED).touch()
        recorded += _readers(number)
    if recorded:  # Killed before this, DVC restores the files from its cache.
        dvc("commit", "--force", *dict.fromkeys(recorded), *({"evaluate"} - stale))
    if not shared:
        dvc("gc", "--force", "--workspace", *([] if history else ["--all-commits", "--all-experiments"]))
    discard_work(lambda folder: not stale or (is_finished(folder) and folder.name.rpartition("-")[0] not in stale))
    for folder in (layout.private_folder() / "policies").glob("*"):  # Copies of what the registry holds.
        if str(folder) not in layout.PARAMS.read_text(encoding="utf-8", errors="replace"):
            remove(folder)
    return Cleaning(old, max(0, before - _bytes_used()), shared)


def _tensors(number: int) -> list[Path]:
    return sorted(layout.policy_after(number).rglob("*.safetensors"))


def _readers(number: int) -> list[str]:
    """The stages whose records hold the checkpoint's hash. Committing a stale one would pass it off as done."""
    return [f"update@{number}", f"rollout@{number + 1}", f"update@{number + 1}"]


def _bytes_used() -> int:
    folders = (layout.DATA, Path(".dvc"), *(layout.private_folder() / name for name in ("work", "policies")))
    return sum(_sizes([file for folder in folders for file in folder.rglob("*")]).values())


def _sizes(files: list[Path]) -> dict[int, int]:
    """By inode, since outputs are links into the cache."""
    sizes = {}
    for file in files:
        with suppress(FileNotFoundError):
            sizes[file.lstat().st_ino] = file.lstat().st_size
    return sizes
