"""Recipes: short YAML files that fill the loop's slots with parts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from upturn.adjustments import Adjustment
from upturn.annotators import Annotator
from upturn.credit import MAIN, Credit
from upturn.demonstrations import Demonstrations
from upturn.envs import Environment, build_environment
from upturn.errors import InputError, suggestion
from upturn.libraries import Library
from upturn.notices import warn_once
from upturn.parts import Models, Part, build_part
from upturn.recipes.files import overlay, read_recipe, recipe_names
from upturn.recipes.fit import require_fit, require_fit_to_program
from upturn.recipes.phases import Phase
from upturn.rewards import Reward
from upturn.rollout.agents import Agent
from upturn.rollout.explorers import Explorer
from upturn.rollout.roles import Role
from upturn.selection.curricula import Curriculum
from upturn.selection.horizons import Horizon
from upturn.selection.replays import Replay
from upturn.selection.selectors import Selector
from upturn.settings import ModelSettings, RlSettings, Settings
from upturn.store.sources import is_local
from upturn.training.losses import LossTerm
from upturn.training.updates import Update

__all__ = ["SLOTS", "Recipe", "build_recipe", "environment_of", "phases_of", "read_recipe", "recipe_names", "recipe_of"]


@dataclass(frozen=True)
class Recipe:
    demonstrations: Demonstrations | None
    curriculum: Curriculum
    horizon: Horizon | None
    agent: Agent
    roles: dict[str, Role]
    library: Library | None
    explorer: Explorer
    rewards: dict[str, Reward]  # Without those of weight 0, and likewise `loss`.
    replay: Replay | None
    annotate: dict[str, Annotator]
    credit: Credit
    select: list[Selector]
    adjust: list[Adjustment]
    loss: dict[str, LossTerm]
    update: Update

    def parts(self, *slots: str) -> Iterator[tuple[str, Part]]:
        """The parts in these slots, or in all, each with its place, such as `loss.kl`."""
        for slot in slots or SLOTS:
            held = getattr(self, slot)
            if isinstance(held, Part):
                yield slot, held
            else:
                named = held.items() if isinstance(held, dict) else enumerate(held or ())
                yield from ((f"{slot}.{name}", part) for name, part in named)

    def needs_by_place(self) -> dict[str, frozenset[str]]:
        needs = {place: frozenset[str]().union(*(m.needs for m in part.members())) for place, part in self.parts()}
        for name, term in self.loss.items():
            needs[f"loss.{name}"] |= set() if term.track == MAIN else {f"{term.track}_track"}
        return needs

    @property
    def needs(self) -> frozenset[str]:
        """With what parts only take if it is there."""
        taken = (member.takes for _, part in self.parts() for member in part.members())
        return frozenset[str]().union(*self.needs_by_place().values(), *taken)


PROGRAM = "program"  # The name of the environment, and of its agent.
SLOTS = tuple(field.name for field in fields(Recipe))
AGENT_SLOTS = ("agent", "roles", "library")  # What a policy is played with.
PLAYING_SLOTS = ("curriculum", "horizon", *AGENT_SLOTS, "explorer")  # What collecting needs.


def environment_of(settings: Settings) -> Environment:
    """`env`, with what the recipe needs of it. A value in the params wins, unless it is the option's default."""
    recipe, options, models = read_recipe(settings.rl.recipe), dict(settings.env), settings.models
    if options.get("name") == PROGRAM and recipe.env != PROGRAM and recipe.env_options:
        warn_once(
            f"{settings.rl.recipe} also sets {recipe.env}'s {', '.join(recipe.env_options)}, which a program lacks"
        )
        recipe = recipe.model_copy(update={"env_options": {}})
    if not (recipe.env_options or recipe.wrappers):
        return build_environment(options, models)
    if recipe.env_options and options.get("name") != recipe.env:
        raise InputError(f"env.name is {options.get('name')}, but {settings.rl.recipe} is a recipe for {recipe.env}")
    plain = plain_environment(options, settings.rl.recipe, models)
    defaults = plain.model_construct().model_dump(mode="json")
    given = defaults | options
    options |= {key: value for key, value in recipe.env_options.items() if given.get(key) == defaults.get(key)}
    own = [wrapper["use"] for wrapper in plain.model_dump(mode="json")["wrappers"]]
    options["wrappers"] = [*options.get("wrappers", ()), *(w for w in recipe.wrappers if w.get("use") not in own)]
    return build_environment(options, models)


def plain_environment(options: Mapping[str, Any], recipe: str, models: Models) -> Environment:
    """Without the recipe's options, unless one of the user's holds only beside them."""
    try:
        return build_environment(options, models)
    except InputError:
        if (written := read_recipe(recipe)).env != options.get("name"):
            raise
        return build_environment({**options, **written.env_options}, models)


def phases_of(rl: RlSettings) -> list[Phase]:
    """A recipe without any has one that never ends."""
    written = read_recipe(rl.recipe).phases if rl.phases is None else rl.phases
    phases = [Phase.read(values, f"rl.phases.{number}") for number, values in enumerate(written)] or [Phase()]
    for number, phase in enumerate(phases[:-1]):
        if not phase.shortest:
            raise InputError(f"rl.phases.{number} never ends, so the next would not begin; give it `steps` or `until`")
    return phases


@contextmanager
def in_phase(rl: RlSettings, number: int) -> Iterator[None]:
    """An error says which phase it is about, if there are several."""
    try:
        yield
    except InputError as error:
        raise InputError(f"with rl.phases.{number}, {error}" if len(phases_of(rl)) > 1 else str(error)) from None


def recipe_of(settings: Settings, phase: int = 0) -> Recipe:
    return build_recipe(settings.rl, settings.models, settings.model, phase, settings.env["name"] == PROGRAM)


def recipes_of(settings: Settings) -> list[Recipe]:
    """One for each phase."""
    return [recipe_of(settings, number) for number in range(len(phases_of(settings.rl)))]


def source_paths(settings: Settings) -> list[Path]:
    """The user's files and folders that the recipe's parts read. One that is missing is refused."""
    paths = []
    for place, part in (pair for recipe in recipes_of(settings) for pair in recipe.parts()):
        for source in (source for member in part.members() for source in member.sources() if is_local(source)):
            if not Path(source).exists():
                raise InputError(f"rl.{place}: there is no file or folder {source}")
            paths.append(Path(source))
    return paths


def _changes(options: RlSettings | Phase) -> dict[str, Any]:
    defaults = {slot: field.default for slot, field in type(options).model_fields.items() if slot in SLOTS}
    return {slot: value for slot, default in defaults.items() if (value := getattr(options, slot)) != default}


def build_recipe(
    rl: RlSettings,
    models: Models | None = None,
    policy: ModelSettings | None = None,
    phase: int = 0,
    for_program: bool = False,
) -> Recipe:
    """The parts of `rl.recipe`, under the params' changes and then the phase's. One that cannot work is refused."""
    written = read_recipe(rl.recipe).model_dump()
    if for_program and written["agent"]["use"] == "tool_loop":  # The program's loop takes its place.
        written["agent"] = {"use": PROGRAM}
    spec = overlay(overlay(written, _changes(rl)), _changes(phases_of(rl)[phase]))
    models = _own_models(written["models"], policy or ModelSettings()) | {n: m for n, m in (models or {}).items() if m}

    def one(kind: Any, slot: str) -> Any:
        return None if spec[slot] is None else build_part(kind, spec[slot], f"rl.{slot}", models)

    def listed(kind: Any, slot: str) -> list[Any]:
        return [build_part(kind, part, f"rl.{slot}.{number}", models) for number, part in enumerate(spec[slot])]

    def by_name(kind: Any, slot: str) -> dict[str, Any]:
        for name, part in spec[slot].items():
            # A null with a name unlike any other may remove a part that the params themselves had added.
            misspelt = part is None and get_close_matches(name, written[slot], cutoff=0.5)
            if name not in written[slot] and (misspelt or (isinstance(part, Mapping) and "use" not in part)):
                raise InputError(f"rl.{slot}.{name} is not in {rl.recipe}; {suggestion(name, written[slot])}")
        given = {name: part for name, part in spec[slot].items() if part is not None}
        parts = {name: build_part(kind, part, f"rl.{slot}.{name}", models) for name, part in given.items()}
        return dict(sorted(parts.items()))

    def weighted(kind: Any, slot: str) -> dict[str, Any]:
        if not (parts := {name: part for name, part in by_name(kind, slot).items() if part.weight}):
            raise InputError(f"rl.{slot}: every weight is 0, so nothing would be learned")
        return parts

    recipe = Recipe(
        demonstrations=one(Demonstrations, "demonstrations"),
        curriculum=one(Curriculum, "curriculum"),
        horizon=one(Horizon, "horizon"),
        agent=one(Agent, "agent"),
        roles=by_name(Role, "roles"),
        library=one(Library, "library"),
        explorer=one(Explorer, "explorer"),
        rewards=weighted(Reward, "rewards"),
        replay=one(Replay, "replay"),
        annotate=_givers_first(by_name(Annotator, "annotate")),
        credit=one(Credit, "credit"),
        select=listed(Selector, "select"),
        adjust=listed(Adjustment, "adjust"),
        loss=weighted(LossTerm, "loss"),
        update=one(Update, "update"),
    )
    if for_program:
        require_fit_to_program(recipe, rl.recipe)
    require_fit(recipe, rl)
    return recipe


def _givers_first(annotators: dict[str, Annotator]) -> dict[str, Annotator]:
    columns = {column for annotator in annotators.values() for column in annotator.gives}
    return dict(sorted(annotators.items(), key=lambda pair: bool(pair[1].needs & columns)))


def _own_models(entries: Mapping[str, dict[str, Any]], policy: ModelSettings) -> dict[str, Mapping[str, Any]]:
    """A recipe cannot know a model's name, so a local one without any is the policy's, untrained."""
    base = {
        "model": policy.name,
        **policy.model_dump(include={"revision", "device", "precision", "vision", "image_tiles"}),
    }
    is_base = [name for name, entry in entries.items() if entry.get("use") == "local" and "model" not in entry]
    return {name: base | entry if name in is_base else entry for name, entry in entries.items()}
