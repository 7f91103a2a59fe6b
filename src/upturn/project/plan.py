"""What each stage depends on that DVC cannot see: resolved settings, code, the user's files and the model."""

from pathlib import Path
from typing import Any

from upturn.engines.locating import folder_digest, policy_layers, revision_of
from upturn.envs import Environment
from upturn.envs.world import Wrapper
from upturn.errors import InputError
from upturn.evaluation.sets import set_environments, set_paths
from upturn.hashing import file_digest
from upturn.models import named_model
from upturn.parts import Part
from upturn.project.code import code_digest
from upturn.project.layout import PLAN, STAGES, phase_plan_folder
from upturn.recipes import AGENT_SLOTS, PLAYING_SLOTS, SLOTS, environment_of, phases_of, recipe_of, recipes_of
from upturn.recipes.files import staleness_of
from upturn.recipes.phases import Phase, reachable
from upturn.settings import Settings
from upturn.store.files import REPORT, write_report
from upturn.store.hub import hub_commit, is_on_hub
from upturn.store.schemas import EPISODES
from upturn.store.sources import files_in
from upturn.store.yaml import set_dotted
from upturn.synthesis import synthesis_steps

SAMPLING = {"tasks_per_step", "group_size", "temperature"}
# Changing these after a stop must not undo finished work.
PATIENCE = {"tool_seconds", "max_error_share", "max_starting", "warm", "max_grading"}
RECIPE_SLOTS = {
    "sft": ("demonstrations", "agent", "roles"),
    "rollout": PLAYING_SLOTS,
    "score": ("rewards",),
    "update": SLOTS,
    "evaluate": AGENT_SLOTS,
}


def plan_file(stage: str) -> Path:
    return PLAN / f"{stage}.json"


def make_plans(settings: Settings) -> dict[str, dict[str, Any]]:
    model = {
        "revision": revision_of(settings.model),
        "start": [folder_digest(layer) for layer in policy_layers(settings.model.start) if layer],
    }
    plans = {stage: stage_plan(settings, stage) for stage in STAGES}
    for stage, plan in plans.items():
        used = _parts_of(settings, stage, environment_of(settings), _sets_of(settings, stage))[1]
        if digests := _files_of(used):
            plan["weights"] = digests
    plans["evaluate"]["phases"] = phase_plans(settings)
    return {stage: plan | {"model": model} if "model" in plan["settings"] else plan for stage, plan in plans.items()}


def write_plans(plans: dict[str, dict[str, Any]], settings: Settings) -> None:
    for stage, plan in plans.items():
        write_report(plan_file(stage), plan)
    phases = phases_of(settings.rl)
    later = plans["evaluate"]["phases"]
    for number in range(1, len(settings.rounds) + 1):
        entered, left = reachable(phases, number * settings.rl.steps_per_round)
        plan = {"entered": later["entered"][:entered], "left": later["left"][:left]}
        write_report(phase_plan_folder(number) / REPORT, plan)


def phase_plans(settings: Settings) -> dict[str, list[Any]]:
    """How each phase that the run may reach begins, and how it ends. A round depends on those that it may reach."""
    phases, ending = phases_of(settings.rl), {"steps", "until"}
    entered, left = reachable(phases, len(settings.rounds) * settings.rl.steps_per_round)
    plans = [phase.model_dump(include=Phase.model_fields.keys() - {*ending, *SLOTS}) for phase in phases[:entered]]
    for number, plan in list(enumerate(plans))[1:]:  # The first one's parts are in the stages' own plans.
        parts = dict(recipe_of(settings, number).parts())
        used = [member for part in parts.values() for member in part.members()]
        plan |= {"parts": _described(parts), "code": code_digest(module for part in used for module in part.modules())}
        plan |= {"files": _files_of(used)}
    ends = [phase.model_dump(include=ending) | {"next": (n + 1) % len(phases)} for n, phase in enumerate(phases[:left])]
    return {"entered": plans, "left": ends}


def tried_parts_plan(settings: Settings) -> list[Any]:
    """What decides the outcome of the parts' `try_on`."""
    plans = []
    for recipe in recipes_of(settings):
        if tried := [m for _, part in recipe.parts() for m in part.members() if type(m).try_on is not Part.try_on]:
            plans += [_described(dict(recipe.parts())), _files_of([m for part in tried for m in part.members()])]
    return plans


def _files_of(parts: list[Part]) -> list[Any]:
    """Of the weights and the user's files that they load."""
    digests = [text for part in parts for text in part.weights_digest()]
    return digests + [_logs(_whole(source)) for part in parts for source in part.sources()]


def _whole(source: str) -> str:
    """One table of a run's episodes stands for all three."""
    return (
        str(Path(source).parent) if EPISODES.file(Path(source).parent).is_file() and Path(source).is_file() else source
    )


def _described(parts: dict[str, Part]) -> dict[str, Any]:
    return {place: {"use": _name(part), **part.model_dump(mode="json")} for place, part in parts.items()}


def stage_plan(settings: Settings, stage: str) -> dict[str, Any]:
    """All but the models' revisions, which are slow to find for a folder."""
    environment = environment_of(settings)
    decisive = _settings_of(stage, settings, environment)
    parts, used = _parts_of(settings, stage, environment, sets := _sets_of(settings, stage))
    plan = {
        "settings": decisive,
        "parts": _described(parts),
        "sets": {name: [own.fingerprint(of_tasks=False), _sources(own)] for name, own in sets.items()},
        "code": code_digest([f"stages.{stage}", *(module for part in used for module in part.modules())]),
    }
    if stage == "sft" and settings.sft.logs:
        return plan | {"sources": [_logs(source) for source in settings.sft.logs]}
    return plan | {"sources": _sources(environment)} if stage == "synthesize" else plan


def _parts_of(
    settings: Settings, stage: str, environment: Environment, sets: dict[str, Environment]
) -> tuple[dict[str, Part], list[Part]]:
    """Those that the plan names, by place; and all that the stage uses, with the environments' and the nested ones."""
    plays = "model" in _settings_of(stage, settings, environment)
    slots = RECIPE_SLOTS.get(stage, ("agent",) if plays else ())
    parts: dict[str, Part] = dict(recipe_of(settings).parts(*slots)) if slots else {}
    parts |= {f"models.{name}": named_model(name, settings.models) for name in models_of(settings).get(stage, ())}
    parts |= synthesis_steps(settings) if stage == "synthesize" else {}
    used = [member for part in (*parts.values(), *sets.values()) for member in part.members()]
    if stage != "score":
        used += [member for member in environment.members() if plays or not isinstance(member, Wrapper)]
    return parts, used


def _sets_of(settings: Settings, stage: str) -> dict[str, Environment]:
    return set_environments(settings) if stage == "evaluate" else {}


def models_of(settings: Settings) -> dict[str, list[str]]:
    """The named models that stages use themselves, and not through a part."""
    examining = [*settings.evaluation.baselines, *filter(None, [settings.evaluation.verifier])]
    return {"sft": [settings.sft.teacher] if settings.sft.teacher else [], "evaluate": examining}


def _settings_of(stage: str, settings: Settings, environment: Environment) -> dict[str, Any]:
    env = {"name": settings.env["name"], **environment.fingerprint(of_tasks=stage == "synthesize")}
    if stage == "synthesize":
        plays = any("episodes" in step.needs for step in synthesis_steps(settings).values())
        return {"env": env} | (_settings_of("rollout", settings, environment) | {"rl": None} if plays else {})
    if stage == "score":
        return {}
    as_parts = {"recipe", "phases", *RECIPE_SLOTS["update"]}  # These join the plan once they are resolved.
    served = set() if settings.sampler.name == "local" else {"arguments"}
    staleness = staleness_of(settings.rl)
    has_gap = served or staleness or settings.model.precision != "fp32"
    sampler = settings.sampler.model_dump(include={"name", *served})
    evaluation = settings.model_dump(include={"evaluation"})
    for key in set_paths(settings) if stage == "evaluate" else ():  # Their content counts, and not their place.
        set_dotted(evaluation, key, "")
    own: dict[str, Any] = {
        "sft": {"sft": settings.sft.model_dump(exclude={"checkpoint_every", "logs"})},
        "rollout": {"rl": settings.rl.model_dump(include=SAMPLING), "sampler": sampler},
        "update": {
            "rl": settings.rl.model_dump(exclude={"checkpoint_every", "staleness", *as_parts}),
            "sampler": sampler | ({"importance_cap": settings.sampler.importance_cap} if has_gap else {}),
            **settings.model_dump(include={"validation", "health"}),
        },
        "evaluate": {
            **evaluation,
            "rounds": len(settings.rounds),
            "phases": [phase.model_dump() for phase in phases_of(settings.rl)],
            "sampler": sampler,
        },
    }
    if stage in ("rollout", "update"):
        own[stage]["rl"]["staleness"] = staleness
    if stage in ("rollout", "update") and environment.shares:
        own[stage]["shares"] = dict(environment.shares)
    playing = settings.model_dump(include={"seed", "model", "episode"}, exclude={"episode": PATIENCE})
    return {**playing, "env": env, **own[stage]}


def _sources(environment: Environment) -> list[Any]:
    try:
        files = [[file.name, file_digest(file)] for file in environment.source_files() if not file.is_dir()]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    return files if (state := environment.source_state()) is None else [*files, state]


def _logs(source: str) -> Any:
    """Their content, and their names inside the source, which say splits. Not the source's place."""
    if is_on_hub(source):
        return [source, hub_commit(source)]
    try:
        return [[file.relative_to(source).as_posix(), file_digest(file)] for file in files_in(Path(source))]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None


def _name(part: Part) -> str:
    return f"{type(part).__module__}:{type(part).__name__}"
