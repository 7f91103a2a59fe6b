"""What each stage depends on that DVC cannot see: resolved settings, code, the user's files and the model."""

from pathlib import Path
from typing import Any

from upturn.engines.locating import folder_digest, policy_layers, revision_of
from upturn.envs import Environment
from upturn.envs.world import Wrapper
from upturn.errors import InputError
from upturn.evaluation.sets import set_environments
from upturn.hashing import file_digest
from upturn.models import named_model
from upturn.parts import Part
from upturn.project.code import code_digest
from upturn.project.layout import PLAN, STAGES
from upturn.recipes import SLOTS, environment_of, recipe_of
from upturn.settings import Settings
from upturn.store.files import write_report
from upturn.store.hub import hub_commit, is_on_hub
from upturn.store.sources import files_in
from upturn.synthesis import synthesis_steps

SAMPLING = {"tasks_per_step", "group_size", "temperature"}
PATIENCE = {"tool_seconds", "max_error_share"}  # Raising them after a stop must not undo finished work.
RECIPE_SLOTS = {
    "sft": ("agent",),
    "rollout": ("curriculum", "horizon", "agent", "explorer"),
    "score": ("rewards",),
    "update": SLOTS,
    "evaluate": ("agent",),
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
        if digests := [text for part in used for text in part.weights_digest()]:
            plan["weights"] = digests
    return {stage: plan | {"model": model} if "model" in plan["settings"] else plan for stage, plan in plans.items()}


def write_plans(plans: dict[str, dict[str, Any]]) -> None:
    for stage, plan in plans.items():
        write_report(plan_file(stage), plan)


def stage_plan(settings: Settings, stage: str) -> dict[str, Any]:
    """All but the models' revisions, which are slow to find for a folder."""
    environment = environment_of(settings)
    decisive = _settings_of(stage, settings, environment)
    parts, used = _parts_of(settings, stage, environment, sets := _sets_of(settings, stage))
    plan = {
        "settings": decisive,
        "parts": {place: {"use": _name(part), **part.model_dump(mode="json")} for place, part in parts.items()},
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
    return {"sft": [settings.sft.teacher] if settings.sft.teacher else [], "evaluate": settings.evaluation.baselines}


def _settings_of(stage: str, settings: Settings, environment: Environment) -> dict[str, Any]:
    env = {"name": settings.env["name"], **environment.fingerprint(of_tasks=stage == "synthesize")}
    if stage == "synthesize":
        plays = any("episodes" in step.needs for step in synthesis_steps(settings).values())
        return {"env": env} | (_settings_of("rollout", settings, environment) | {"rl": None} if plays else {})
    if stage == "score":
        return {}
    as_parts = {"recipe", *RECIPE_SLOTS["update"]}  # These join the plan once they are resolved.
    served = set() if settings.sampler.name == "local" else {"arguments"}
    has_gap = served or settings.model.precision != "fp32"
    sampler = settings.sampler.model_dump(include={"name", *served})
    own: dict[str, Any] = {
        "sft": {"sft": settings.sft.model_dump(exclude={"checkpoint_every", "logs"})},
        "rollout": {"rl": settings.rl.model_dump(include=SAMPLING), "sampler": sampler},
        "update": {
            "rl": settings.rl.model_dump(exclude={"checkpoint_every", *as_parts}),
            "sampler": sampler | ({"importance_cap": settings.sampler.importance_cap} if has_gap else {}),
            **settings.model_dump(include={"validation", "health"}),
        },
        "evaluate": {
            "evaluation": settings.evaluation.model_dump(),
            "rounds": len(settings.rounds),
            "sampler": sampler,
        },
    }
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
