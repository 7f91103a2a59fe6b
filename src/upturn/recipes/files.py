"""Reading a recipe's file, with all that it extends."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from upturn.errors import InputError, require_version, suggestion
from upturn.parts import Options
from upturn.settings import MAX_STALENESS, Name, RlSettings
from upturn.store.yaml import read_yaml

RECIPE_FORMAT = 1
FOLDER = Path(__file__).parent


class Entry(Options):
    """What the page of methods says. A recipe inherits none of it."""

    summary: str = ""
    systems: list[str] = []  # The published systems whose mechanism it runs.
    family: str = ""
    # What the definition rests on: the authors' code, the paper, other people's code or notes, or the abstract alone.
    basis: Literal["code", "paper", "others", "abstract"] | None = None
    departs: str = ""


class RecipeFile(Entry):
    """A recipe with everything that it extends filled in."""

    env: str = "sql"  # An environment on which it runs with no further settings.
    env_options: dict[str, Any] = {}  # Of that environment, which it then needs.
    wrappers: list[dict[str, Any]] = []  # For any environment.
    # `upturn init` raises a preset's limits to these, and lower ones are refused.
    min_turns: PositiveInt = 1
    min_reply_tokens: PositiveInt = 1
    staleness: int = Field(0, ge=0, le=MAX_STALENESS)  # Unless `rl.staleness` is set.
    models: dict[str, dict[str, Any]] = {}  # For the names that the params' `models` lack.
    phases: list[Any] = []
    demonstrations: dict[str, Any] | None = None
    curriculum: dict[str, Any]
    horizon: dict[str, Any] | None = None
    agent: dict[str, Any]
    roles: dict[Name, Any] = {}
    library: dict[str, Any] | None = None
    explorer: dict[str, Any]
    rewards: dict[str, Any]
    replay: dict[str, Any] | None = None
    annotate: dict[Name, Any] = {}
    credit: dict[str, Any]
    select: list[Any] = []
    adjust: list[Any] = []
    loss: dict[str, Any]
    update: dict[str, Any] = {"use": "policy_gradient"}


def recipe_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def staleness_of(rl: RlSettings) -> int:
    """0: rollout and update take turns."""
    return read_recipe(rl.recipe).staleness if rl.staleness is None else rl.staleness


def read_recipe(name: str) -> RecipeFile:
    """A built-in recipe by its name, or the user's own by the path of its file."""
    values = _with_ancestors(name, Path(), ())
    try:
        return RecipeFile.read(values)
    except InputError as error:
        raise InputError(f"recipe {name}: {error}") from None


def own_recipe_files(name: str) -> list[Path]:
    """The user's: the recipe's, and those that it extends."""
    read_recipe(name)
    files: list[Path] = []
    while name.endswith((".yaml", ".yml")):
        files.append(files[-1].parent / name if files else Path(name))
        name = read_yaml(files[-1]).get("extends", "")
    return files


def _with_ancestors(name: object, folder: Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    if isinstance(name, str) and name.endswith((".yaml", ".yml")):
        path = folder / name
    elif name in recipe_names():
        path = FOLDER / f"{name}.yaml"
    else:
        place = f"{descendants[-1].name}: extends" if descendants else "rl.recipe"
        remedy = suggestion(str(name), recipe_names(), otherwise="`upturn recipes` lists them")
        raise InputError(f"{place} is {name!r}, which is unknown; {remedy}")
    if path.resolve() in descendants:
        raise InputError(f"{path}: the recipe extends itself")
    values = read_yaml(path)
    require_version(path, values.pop("format", 1), RECIPE_FORMAT)
    if "extends" not in values:
        return values
    inherited = _with_ancestors(values.pop("extends"), path.parent, (*descendants, path.resolve()))
    for slot in ("roles", "rewards", "annotate", "loss"):
        known, own = inherited.get(slot) or {}, values.get(slot)
        for key, part in own.items() if isinstance(own, Mapping) and isinstance(known, Mapping) else ():
            if key not in known and (part is None or (isinstance(part, Mapping) and "use" not in part)):
                raise InputError(f"{path}: it extends no {slot}.{key}; {suggestion(str(key), map(str, known))}")
    return overlay({key: value for key, value in inherited.items() if key not in Entry.model_fields}, values)


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merge, key by key. One that names another part with `use` replaces the old part and all its options."""
    merged = dict(base) if changes.get("use", base.get("use")) == base.get("use") else {}
    for key, value in changes.items():
        both_maps = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both_maps else value
    return merged
