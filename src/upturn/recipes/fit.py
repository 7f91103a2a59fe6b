"""Refuses a recipe whose parts do not fit each other or the environment, and says what would mend it."""

from typing import TYPE_CHECKING, Any

from upturn.annotators import SIDE_MODELS, Annotator
from upturn.credit import Credit
from upturn.envs import Environment
from upturn.errors import InputError, suggestion
from upturn.libraries import Library
from upturn.parts import builtin_names, find_part
from upturn.recipes.files import read_recipe, staleness_of
from upturn.rewards import Reward
from upturn.rollout.agents import Agent
from upturn.rollout.explorers import Explorer
from upturn.rollout.explorers.nothing import Nothing
from upturn.settings import RlSettings, Settings
from upturn.training.losses.likelihood import Likelihood
from upturn.training.updates import Update
from upturn.wrappers import Wrapper
from upturn.wrappers.notebook import Notebook

if TYPE_CHECKING:
    from upturn.recipes import Recipe

# The trainer gives the first two, the group's size the third, and the environment the rest.
FROM_ELSEWHERE = frozenset(
    {"reference", "entropy", "siblings", "teacher", "forks", "notebook", "partner", "simulation"}
)
GIVERS: dict[Any, str] = {
    Annotator: "rl.annotate.{0}.use={0}",
    Credit: "rl.credit.use={}",
    Agent: "rl.agent.use={}",
    Library: "rl.library.use={}",
    Update: "rl.update.use={}",
}
# Needs that are met unless a part gives one of these.
SPOILERS = {"one_policy": {"several_policies"}, "sampled_turns": {"several_policies", "written_turns"}}
SPOILT = {"several_policies": "trains weights of its own", "written_turns": "gives turns that were not sampled"}


def require_fit(recipe: "Recipe", rl: RlSettings) -> None:
    parts = dict(recipe.parts())
    given = FROM_ELSEWHERE.union(SPOILERS, *(part.gives for part in parts.values()))
    _require_roles(recipe)
    _require_fitting_losses(recipe, "written_turns" in given)
    for place, needs in recipe.needs_by_place().items():
        for other, part in parts.items():
            for gift in sorted(part.gives & {gift for need in needs for gift in SPOILERS.get(need, ())}):
                raise InputError(f"rl.{place} cannot work with rl.{other}, which {SPOILT[gift]}")
        if "siblings" in needs and rl.group_size < 2:
            raise InputError(f"rl.group_size is 1, but {rl.recipe} compares episodes; use 2 or more")
        if lacking := sorted(needs - given):
            raise InputError(f"rl.{place} needs {lacking[0]}, which nothing in {rl.recipe} gives{_remedy(lacking[0])}")
        named = {name for member in parts[place].members() for name in member.named_rewards}
        if unknown := sorted(named - recipe.rewards.keys()):
            raise InputError(
                f"rl.{place}: there is no rl.rewards.{unknown[0]}; {suggestion(unknown[0], recipe.rewards)}"
            )
    used, taken = recipe.needs | SIDE_MODELS, set[str]()
    for place, part in recipe.parts("annotate"):
        if part.gives and not (part.gives & used) - taken:
            raise InputError(
                f"rl.{place} would run for nothing, as no part needs it; remove it with -S rl.{place}=null"
            )
        taken |= part.gives
    for place, part in recipe.parts("credit", "update"):
        for track in sorted(name.removesuffix("_track") for name in part.gives - used if name.endswith("_track")):
            raise InputError(
                f"rl.{place} gives the track {track}, which no loss follows; add one with `track: {track}`"
            )
    if recipe.library and not recipe.library.shown_in and "library" not in used:
        raise InputError("rl.library is for a teacher, and none reads it; add `library` to a teacher's hints")
    if recipe.replay and recipe.replay.keeps_credit and any(need.endswith("_values") for need in recipe.needs):
        raise InputError("rl.replay would train on the advantages of an older critic; use successes, or set it to null")
    if recipe.adjust and "immediate_rewards" in recipe.needs:
        raise InputError("rl.adjust would change the rewards that rl.update's critic learns from; set it to []")


def require_fit_to_program(recipe: "Recipe", name: str) -> None:
    if "program" not in recipe.agent.gives:
        raise InputError(f"{name} has an agent of its own in rl.agent, but with env.name program, your program is that")
    for place, needs in recipe.needs_by_place().items():
        if needs & {"forks", "tool_loop"}:
            raise InputError(f"rl.{place} forks or replays episodes, and a program can only be run from its start")


def _require_roles(recipe: "Recipe") -> None:
    named = {f"roles.{name}": {name} for name in recipe.roles}
    named |= {place: {r for m in part.members() for r in m.named_roles} for place, part in recipe.parts("rewards")}
    for place, names in named.items():
        for name in sorted(names - recipe.agent.roles):
            raise InputError(f"rl.{place}: rl.agent has no role {name}; {suggestion(name, recipe.agent.roles)}")
    for name in (name for part in recipe.annotate.values() for name in part.gives & SIDE_MODELS & recipe.agent.roles):
        raise InputError(f"rl.agent has a role called {name}, which is the name of a side model here; rename it")
    if recipe.update.trains and all(
        name in recipe.roles and not recipe.roles[name].is_trained for name in recipe.agent.roles
    ):
        raise InputError("rl.roles: no role is trained; if that is meant, set rl.update.use to none")


def _require_fitting_losses(recipe: "Recipe", has_written_turns: bool) -> None:
    takes_the_steps_turns = recipe.update.trains and not recipe.update.resamples
    if takes_the_steps_turns and isinstance(recipe.explorer, Nothing) and not recipe.replay:
        raise InputError("rl.explorer plays nothing, and there is no rl.replay to train on")
    takes_written = any(not term.is_on_policy and term.turns != "sampled" for term in recipe.loss.values())
    if takes_the_steps_turns and "no_sampled_turns" in recipe.explorer.gives and not takes_written:
        raise InputError("rl.loss holds only for sampled turns, and rl.explorer samples none; use likelihood, or dpo")
    for name, term in recipe.loss.items():
        if takes_the_steps_turns and has_written_turns and term.is_on_policy and term.turns != "sampled":
            raise InputError(
                f"rl.loss.{name} holds only for sampled turns, and this recipe has written ones; "
                f"set rl.loss.{name}.turns to sampled, or use likelihood"
            )
        is_plain_sum = term.reduce == "episode_sum" and term.length == 1 and term.turns == "all"
        if term.track == "preference" and not (isinstance(term, Likelihood) and is_plain_sum):
            raise InputError(f"rl.loss.{name} follows a pair loss, so it must be likelihood with `reduce: episode_sum`")


def require_fit_to(environment: Environment, recipe: "Recipe", settings: Settings) -> None:
    name, limits = settings.rl.recipe, settings.episode
    written = read_recipe(name)
    if "program" in recipe.agent.gives and not environment.has_own_loop:
        raise InputError("rl.agent is program, which needs env.name program")
    for key, least in {"max_turns": written.min_turns, "max_reply_tokens": written.min_reply_tokens}.items():
        if getattr(limits, key) < least:
            raise InputError(f"episode.{key} is {getattr(limits, key)}, but {name} needs {least} or more")
    if staleness := staleness_of(settings.rl):
        if any(getattr(member, "runs_the_policy", False) for member in recipe.explorer.members()):
            raise InputError(f"rl.staleness is {staleness}, but rl.explorer runs the trainer's own model; set it to 0")
        for slot, learner in {"explorer": recipe.explorer, "library": recipe.library}.items():
            if learner and learner.needs_fresh_episodes:
                cause = f"rl.{slot} learns only from episodes of its present state"
                raise InputError(f"rl.staleness is {staleness}, but {cause}; set it to 0")
        if settings.sampler.name == "vllm" and settings.sampler.sleep:
            raise InputError(f"rl.staleness is {staleness}, so vLLM samples during updates; set sampler.sleep to false")
    note = "" if written.env == settings.env["name"] else f" ({name} is made for env.name {written.env})"
    of_verdicts, of_turns = environment.known_signals(), environment.known_turn_signals()
    for place, needs in recipe.needs_by_place().items():
        if "teacher" in needs and not environment.has_teacher:
            raise InputError(f"rl.{place} needs the environment's teacher, and it has none; define `teacher`")
        if "simulation" in needs and not environment.has_simulation:
            raise InputError(f"rl.{place} needs records to learn from; use the diagnosis desk, or define `simulation`")
        if "forks" in needs and (waived := {"reset", "determinism", "forking"} & set(environment.waive)):
            raise InputError(f"rl.{place} forks episodes, which an environment that waives {min(waived)} cannot do")
        if "notebook" in needs and not any(isinstance(wrapper, Notebook) for wrapper in environment.wrappers):
            raise InputError(f"rl.{place} needs Python cells; add notebook to env.wrappers")
    adders = [recipe.agent, *(member for member in recipe.explorer.members() if isinstance(member, Explorer))]
    added = frozenset({"broken_off"}).union(*(part.turn_signals for part in adders))  # type: ignore[attr-defined]
    for place, part in recipe.parts():
        for member in part.members():
            if isinstance(member, Reward) and of_verdicts is not None:
                _require_signals(place, member.signals, of_verdicts | recipe.explorer.signals, "signals", note)
            if of_turns is not None:
                _require_signals(place, member.reads, of_turns | added, "turn_signals", note)


def _require_signals(place: str, read: frozenset[str], given: frozenset[str], kind: str, note: str) -> None:
    for name in sorted(read - given):
        wrappers = [w for w in builtin_names(Wrapper) if name in getattr(find_part(Wrapper, w, ""), kind)]  # type: ignore[type-abstract]
        remedy = f"add {' or '.join(wrappers)} to env.wrappers" if wrappers else suggestion(name, given) + note
        raise InputError(f"rl.{place}: there is no {kind[:-1].replace('_', ' ')} {name}; {remedy}")


def _remedy(need: str) -> str:
    for kind, setting in GIVERS.items():
        for name in builtin_names(kind):
            if isinstance(gives := find_part(kind, name, "").gives, frozenset) and need in gives:
                return f"; add it with -S {setting.format(name)}"
    return ""
