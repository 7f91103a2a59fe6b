"""Recipes: short YAML files that fill the loop's slots with parts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from upturn.credit import Credit
from upturn.envs import Environment, build_environment
from upturn.errors import InputError, require_version, suggestion
from upturn.parts import Models, Options, Part, build_part
from upturn.rewards import Reward
from upturn.rollout.agents import Agent
from upturn.rollout.explorers import Explorer
from upturn.selection.curricula import Curriculum
from upturn.selection.selectors import Selector
from upturn.settings import RlSettings, Settings
from upturn.store.yaml import read_yaml
from upturn.training.losses import LossTerm

RECIPE_FORMAT = 1
FOLDER = Path(__file__).parent
SLOTS = ("curriculum", "agent", "explorer", "rewards", "credit", "select", "loss")


class RecipeFile(Options):
    """A recipe with everything that it extends filled in."""

    summary: str = ""
    systems: list[str] = []  # The published systems whose mechanism it runs.
    env: str = "sql"  # An environment on which it runs with no further settings.
    env_options: dict[str, Any] = {}  # Of that environment, which it then needs.
    wrappers: list[dict[str, Any]] = []  # For any environment.
    curriculum: dict[str, Any]
    agent: dict[str, Any]
    explorer: dict[str, Any]
    rewards: dict[str, Any]
    credit: dict[str, Any]
    select: list[Any] = []
    loss: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    curriculum: Curriculum
    agent: Agent
    explorer: Explorer
    rewards: dict[str, Reward]  # Without those of weight 0, and likewise `loss`.
    credit: Credit
    select: list[Selector]
    loss: dict[str, LossTerm]

    def parts(self, *slots: str) -> Iterator[tuple[str, Part]]:
        """The parts in these slots, or in all, each with its place, such as `loss.kl`."""
        for slot in slots or SLOTS:
            held = getattr(self, slot)
            if isinstance(held, Part):
                yield slot, held
            else:
                named = held.items() if isinstance(held, dict) else enumerate(held)
                yield from ((f"{slot}.{name}", part) for name, part in named)


def recipe_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def read_recipe(name: str) -> RecipeFile:
    """A built-in recipe by its name, or the user's own by the path of its file."""
    values = _with_ancestors(name, Path(), ())
    try:
        return RecipeFile.read(values)
    except InputError as error:
        raise InputError(f"recipe {name}: {error}") from None


def _with_ancestors(name: object, folder: Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    if isinstance(name, str) and name.endswith((".yaml", ".yml")):
        path = folder / name
    elif name in recipe_names():
        path = FOLDER / f"{name}.yaml"
    else:
        place = f"{descendants[-1].name}: extends" if descendants else "rl.recipe"
        raise InputError(f"{place} is {name!r}, which is unknown; {suggestion(str(name), recipe_names())}")
    if path.resolve() in descendants:
        raise InputError(f"{path}: the recipe extends itself")
    values = read_yaml(path)
    require_version(path, values.pop("format", 1), RECIPE_FORMAT)
    if "extends" not in values:
        return values
    inherited = _with_ancestors(values.pop("extends"), path.parent, (*descendants, path.resolve()))
    return overlay(inherited | {"summary": "", "systems": []}, values)


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merge, key by key. One that names another part with `use` replaces the old part and all its options."""
    merged = dict(base) if changes.get("use", base.get("use")) == base.get("use") else {}
    for key, value in changes.items():
        both_maps = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both_maps else value
    return merged


def environment_of(settings: Settings) -> Environment:
    """`env`, with what the recipe needs of it. A value in the params wins, unless it is the option's default."""
    recipe, options = read_recipe(settings.rl.recipe), dict(settings.env)
    if not (recipe.env_options or recipe.wrappers):
        return build_environment(options, settings.models)
    if recipe.env_options and options.get("name") != recipe.env:
        raise InputError(f"env.name is {options.get('name')}, but {settings.rl.recipe} is a recipe for {recipe.env}")
    plain = build_environment(options, settings.models)
    given, defaults = plain.model_dump(mode="json"), plain.model_construct().model_dump(mode="json")
    options |= {key: value for key, value in recipe.env_options.items() if given.get(key) == defaults.get(key)}
    own = {wrapper["use"] for wrapper in given["wrappers"]}
    options["wrappers"] = [*options.get("wrappers", ()), *(w for w in recipe.wrappers if w.get("use") not in own)]
    return build_environment(options, settings.models)


def build_recipe(rl: RlSettings, models: Models | None = None) -> Recipe:
    """The parts of `rl.recipe`, with the params' changes laid over them. A recipe that cannot work is refused."""
    changes = {slot: value for slot in SLOTS if (value := getattr(rl, slot)) is not None}
    written = read_recipe(rl.recipe).model_dump()
    spec = overlay(written, changes)

    def one(kind: Any, slot: str) -> Any:
        return build_part(kind, spec[slot], f"rl.{slot}", models)

    def weighted(kind: Any, slot: str) -> dict[str, Any]:
        for name, part in spec[slot].items():
            # A null with a name unlike any other may remove a part that the params themselves had added.
            misspelt = part is None and get_close_matches(name, written[slot], cutoff=0.5)
            if name not in written[slot] and (misspelt or (isinstance(part, Mapping) and "use" not in part)):
                raise InputError(f"rl.{slot}.{name} is not in {rl.recipe}; {suggestion(name, written[slot])}")
        given = {name: part for name, part in spec[slot].items() if part is not None}
        parts = {name: build_part(kind, part, f"rl.{slot}.{name}", models) for name, part in given.items()}
        if not any(part.weight for part in parts.values()):
            raise InputError(f"rl.{slot}: every weight is 0, so nothing would be learned")
        return {name: part for name, part in sorted(parts.items()) if part.weight}

    selector: Any = Selector
    recipe = Recipe(
        curriculum=one(Curriculum, "curriculum"),
        agent=one(Agent, "agent"),
        explorer=one(Explorer, "explorer"),
        rewards=weighted(Reward, "rewards"),
        credit=one(Credit, "credit"),
        select=[build_part(selector, part, f"rl.select.{n}", models) for n, part in enumerate(spec["select"])],
        loss=weighted(LossTerm, "loss"),
    )
    for place, part in recipe.parts():
        if "siblings" in part.needs and rl.group_size < 2:
            raise InputError(f"rl.group_size is 1, but {rl.recipe} compares episodes; use 2 or more")
        if unknown := part.needs - {"siblings", "reference"}:
            raise InputError(f"rl.{place} needs {', '.join(sorted(unknown))}, which nothing in {rl.recipe} gives")
    return recipe
