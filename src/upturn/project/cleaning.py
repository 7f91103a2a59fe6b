"""`upturn gc`. DVC retrains a round whose output has changed, so the smaller output is committed to it."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from upturn.errors import UpturnError
from upturn.project import layout
from upturn.project.commands import dvc, stale_stages
from upturn.project.mending import damaged_lock
from upturn.project.stage import discard_work, is_finished
from upturn.store.checkpoints import FREED, PARTS
from upturn.store.files import remove

DISPOSABLE = ("policies/*", "contests/*", "tmp*")
REMADE = ("features", "played", layout.STUDIES)  # When they are next needed.
ROOM_TO_COMMIT_BYTES = 2**24


@dataclass(frozen=True)
class Cleaning:
    rounds: list[int]  # Whose checkpoints were freed.
    freed_bytes: int
    cache_kept: str | None  # Why DVC's cache was left as it is.


def clean(rounds: int, *, keep: int = 1, history: bool = False, dry_run: bool = False) -> Cleaning:
    """Frees the tensors of all but the last `keep` rounds. Episodes, figures and the cold start stay.

    The cache keeps what commits and experiments refer to, unless `history` is set.
    """
    before, stale = _bytes_used(), stale_stages()
    old = [number for number in range(1, rounds - keep + 1) if _tensors(number) and not stale & {*_readers(number)}]
    if dry_run:
        sizes = _sizes([file for number in old for file in _tensors(number)])
        return Cleaning(old, sum(sizes.values()), _why_keep_cache())
    discard_work(lambda folder: not stale or (is_finished(folder) and folder.name.rpartition("-")[0] not in stale))
    drop_unused(history=history)
    if old:
        _free(old, stale)
        drop_unused(history=history)
    return Cleaning(old, max(0, before - _bytes_used()), _why_keep_cache())


def drop_unused(*, history: bool) -> None:
    """Cached outputs that nothing refers to, copies of what the registry holds, finished contests, and caches."""
    params = layout.PARAMS.read_text(encoding="utf-8", errors="replace")
    for name in REMADE:
        remove(layout.private_folder() / name)
    for pattern in DISPOSABLE:
        for folder in layout.private_folder().glob(pattern):
            if folder.name not in params:  # It may be model.start.
                remove(folder)
    if not _why_keep_cache():
        dvc("gc", "--force", "--workspace", *([] if history else ["--all-commits", "--all-experiments"]))


def _free(rounds: list[int], stale: set[str]) -> None:
    # The tensors are links into the cache, so deleting them makes no room, and DVC's commit fails without a word.
    if shutil.disk_usage(".").free < ROOM_TO_COMMIT_BYTES:
        raise UpturnError(f"DVC needs {ROOM_TO_COMMIT_BYTES >> 20} MB of free space to record the smaller checkpoints")
    for number in rounds:
        for file in _tensors(number):
            file.unlink()
        (layout.policy_after(number) / FREED).touch()
    changed = [*dict.fromkeys(stage for number in rounds for stage in _readers(number)), *({"evaluate"} - stale)]
    # The first round goes last. Until it is recorded, a rerun restores it from the cache, and the others after it.
    dvc("commit", "--force", *reversed(changed))
    if unrecorded := stale_stages() - stale:
        raise UpturnError(f"DVC has not recorded {min(unrecorded)}; its cache still has everything")


def _why_keep_cache() -> str | None:
    """DVC deletes whatever this project's `dvc.lock` does not name."""
    if damaged_lock().exists():
        return f"`upturn run` needs it to rebuild {layout.LOCK}"
    if not Path(dvc("cache", "dir")).resolve().is_relative_to(Path(".dvc").resolve()):
        return "it is outside the project and may be shared; see `dvc gc --projects`"
    return None


def _tensors(number: int) -> list[Path]:
    """With the buffers, which are as useless without them."""
    folder = layout.policy_after(number)
    return sorted(
        [*folder.rglob("*.safetensors"), *(folder / PARTS).rglob("*.parquet"), *(folder / PARTS).rglob("*.png")]
    )


def _readers(number: int) -> list[str]:
    """The stages whose records hold the checkpoint's hash. Committing a stale one would pass it off as done."""
    return [f"update@{number}", f"rollout@{number + 1}", f"update@{number + 1}"]


def _bytes_used() -> int:
    folders = (
        layout.DATA,
        Path(".dvc"),
        *(layout.private_folder() / name for name in ("work", "policies", "contests", *REMADE)),
    )
    return sum(_sizes([file for folder in folders for file in folder.rglob("*")]).values())


def _sizes(files: list[Path]) -> dict[int, int]:
    """By inode, since outputs are links into the cache."""
    sizes = {}
    for file in files:
        with suppress(FileNotFoundError):
            sizes[file.lstat().st_ino] = file.lstat().st_size
    return sizes
