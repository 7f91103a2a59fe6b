"""Refuses a recipe whose parts do not fit each other or the environment, and says what would mend it."""

from typing import TYPE_CHECKING, Any

from upturn.annotators import Annotator
from upturn.credit import Credit
from upturn.envs import Environment
from upturn.errors import InputError, suggestion
from upturn.parts import builtin_names, find_part
from upturn.recipes.files import read_recipe
from upturn.rewards import Reward
from upturn.rollout.agents import Agent
from upturn.settings import RlSettings, Settings
from upturn.wrappers import Wrapper

if TYPE_CHECKING:
    from upturn.recipes import Recipe

# The trainer gives the first two, the group's size the third, and the environment the last.
FROM_ELSEWHERE = frozenset({"reference", "entropy", "siblings", "teacher"})
GIVERS: dict[Any, str] = {Annotator: "rl.annotate.{0}.use={0}", Credit: "rl.credit.use={}", Agent: "rl.agent.use={}"}


def require_fit(recipe: "Recipe", rl: RlSettings) -> None:
    parts = dict(recipe.parts())
    given = FROM_ELSEWHERE.union(*(part.gives for part in parts.values()))
    for place, needs in recipe.needs_by_place().items():
        if "siblings" in needs and rl.group_size < 2:
            raise InputError(f"rl.group_size is 1, but {rl.recipe} compares episodes; use 2 or more")
        if lacking := sorted(needs - given):
            raise InputError(f"rl.{place} needs {lacking[0]}, which nothing in {rl.recipe} gives{_remedy(lacking[0])}")
        if unknown := sorted(parts[place].named_rewards - recipe.rewards.keys()):
            raise InputError(
                f"rl.{place}: there is no rl.rewards.{unknown[0]}; {suggestion(unknown[0], recipe.rewards)}"
            )
    used, taken = recipe.needs, set[str]()
    for place, part in recipe.parts("annotate"):
        if part.gives and not (part.gives & used) - taken:
            raise InputError(
                f"rl.{place} would run for nothing, as no part needs it; remove it with -S rl.{place}=null"
            )
        taken |= part.gives
    for track in sorted(name.removesuffix("_track") for name in recipe.credit.gives - used if name.endswith("_track")):
        raise InputError(f"rl.credit gives the track {track}, which no loss follows; add one with `track: {track}`")
    if recipe.replay and recipe.replay.keeps_credit and any(need.endswith("_values") for need in recipe.needs):
        raise InputError("rl.replay would train on the advantages of an older critic; use successes, or set it to null")
    if recipe.adjust and "immediate_rewards" in recipe.needs:
        raise InputError("rl.adjust would change the rewards that rl.update's critic learns from; set it to []")


def require_fit_to(environment: Environment, recipe: "Recipe", settings: Settings) -> None:
    name, limits = settings.rl.recipe, settings.episode
    written = read_recipe(name)
    for key, least in {"max_turns": written.min_turns, "max_reply_tokens": written.min_reply_tokens}.items():
        if getattr(limits, key) < least:
            raise InputError(f"episode.{key} is {getattr(limits, key)}, but {name} needs {least} or more")
    note = "" if written.env == settings.env["name"] else f" ({name} is made for env.name {written.env})"
    of_verdicts, of_turns = environment.known_signals(), environment.known_turn_signals()
    for place, needs in recipe.needs_by_place().items():
        if "teacher" in needs and not environment.has_teacher:
            raise InputError(f"rl.{place} needs the environment's teacher, and it has none; define `teacher`")
    for place, part in recipe.parts():
        for member in part.members():
            if isinstance(member, Reward) and of_verdicts is not None:
                _require_signals(place, member.signals, of_verdicts, "signals", note)
            if of_turns is not None:
                _require_signals(place, member.reads, of_turns | recipe.agent.turn_signals, "turn_signals", note)


def _require_signals(place: str, read: frozenset[str], given: frozenset[str], kind: str, note: str) -> None:
    for name in sorted(read - given):
        wrappers = [w for w in builtin_names(Wrapper) if name in getattr(find_part(Wrapper, w, ""), kind)]  # type: ignore[type-abstract]
        remedy = f"add {wrappers[0]} to env.wrappers" if wrappers else suggestion(name, given) + note
        raise InputError(f"rl.{place}: there is no {kind[:-1].replace('_', ' ')} {name}; {remedy}")


def _remedy(need: str) -> str:
    for kind, setting in GIVERS.items():
        for name in builtin_names(kind):
            if need in find_part(kind, name, "").gives:
                return f"; add it with -S {setting.format(name)}"
    return ""
