"""A checkpoint's folder: the policy, the optimizer and every part's state, which is all that the next step needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.parts import Part
from upturn.store.files import discard, link_tree, read_versioned, remove, replacing, write_json

CHECKPOINT_FORMAT = 1
STATE, POLICY, OPTIMIZER = "checkpoint.json", "policy", "optimizer.safetensors"
ROLES = "roles"  # With a folder like `policy` for each role or side model that has weights of its own.
PARTS = "parts"  # With a folder for each part that has files, named by its place.
FREED = "freed"  # An empty file in a checkpoint whose tensors were deleted to save space.


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    step: int
    model: dict[str, Any]  # The settings that are needed to load it, with the revision that the name stood for.
    hardware: dict[str, str]  # What `auto` came to.
    parts: dict[str, Any]  # By place: the `kind` of the part, its `state`, and whether it has `files`.

    @classmethod
    def open(cls, folder: Path) -> "Checkpoint":
        if not (folder / STATE).is_file():
            raise InputError(f"{folder}: there is no checkpoint here; `upturn run` or `dvc pull` makes it")
        state = read_versioned(folder / STATE, CHECKPOINT_FORMAT)
        return cls(folder, state["step"], state["model"], state["hardware"], state["parts"])

    def write(self) -> None:
        state = {"step": self.step, "model": self.model, "hardware": self.hardware, "parts": self.parts}
        write_json(self.folder / STATE, {"format": CHECKPOINT_FORMAT, **state})

    def fitting(self, parts: Iterable[tuple[str, Part]]) -> "Checkpoint":
        """Without what it holds for other kinds of part than these."""
        kinds = {place: type(part).__name__ for place, part in parts}
        return replace(self, parts={place: own for place, own in self.parts.items() if own["kind"] == kinds.get(place)})

    def restore(self, parts: Iterable[tuple[str, Part]]) -> None:
        """Give the parts their states. `load` gives them their files."""
        for place, part in parts:
            if saved := self.parts.get(place):
                if saved["kind"] != (kind := type(part).__name__):
                    raise InputError(f"{self.folder}: it holds the state of {saved['kind']}, but rl.{place} is {kind}")
                if saved["state"] is not None:
                    part.restore(saved["state"])

    def load(self, parts: Iterable[tuple[str, Part]]) -> None:
        for place, part in parts:
            if self.parts.get(place, {}).get("files"):
                part.load(self.folder / PARTS / place)


def save_parts(folder: Path, parts: Iterable[tuple[str, Part]]) -> dict[str, Any]:
    """Write their files, and return what `Checkpoint.parts` holds."""
    remove(folder / PARTS)
    saved = {}
    for place, part in parts:
        part.save(own := folder / PARTS / place)
        if (state := part.state()) is not None or own.exists():
            saved[place] = {"kind": type(part).__name__, "state": state, "files": own.exists()}
    return saved


def link_companions(checkpoint: Path, folder: Path) -> None:
    """What plays beside the policy: the weights of roles and side models, and any files of the library."""
    for name in (Path(ROLES), Path(PARTS, "library")):
        if (checkpoint / name).exists():
            link_tree(checkpoint / name, folder / name)


def newest_in(folder: Path) -> Path | None:
    """Of the checkpoints that `save_newest` wrote."""
    return max(folder.glob("step-*"), key=lambda path: int(path.name.removeprefix("step-")), default=None)


def save_newest(folder: Path, step: int, save: Callable[[Path], None]) -> None:
    """The older ones go only when this one is whole, so there is always one to resume from."""
    older = list(folder.glob("step-*"))
    with replacing(folder / f"step-{step}") as draft:
        save(draft)
    for path in older:
        discard(path)
