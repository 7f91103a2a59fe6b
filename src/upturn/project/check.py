"""Checks a project's inputs before any stage runs, because DVC deletes a stage's old output when it starts it."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.belongings import fixed_paths, is_outside
from upturn.cluster.connection import require_ray
from upturn.engines.gpus import replica_gpus
from upturn.engines.locating import (
    ADAPTER_CONFIG,
    MODEL_CONFIG,
    config_file,
    has_chat_template,
    policy_folder,
    read_config,
    require_sight,
    sees,
)
from upturn.engines.vllm.installation import program
from upturn.envs import Environment
from upturn.errors import InputError, suggestion
from upturn.evaluation.choosing import TOO_FEW
from upturn.evaluation.sets import set_environments
from upturn.hashing import digest
from upturn.models import named_model
from upturn.project.layout import DATA, OUTPUTS, private_folder
from upturn.project.params import blaming_params
from upturn.project.plan import make_plans, tried_parts_plan
from upturn.project.transit import remote_named
from upturn.project.trial import trial
from upturn.recipes import environment_of, phases_of, read_recipe, recipe_of, source_paths
from upturn.recipes.phases import reachable
from upturn.sandboxes import Sandbox
from upturn.settings import ModelSettings, Settings
from upturn.store.checkpoints import STATE, Checkpoint
from upturn.store.files import read_report, write_report
from upturn.store.sources import files_in, is_local

logger = logging.getLogger(__name__)


def check(settings: Settings) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """The stages' plans and a report on the tasks. No weights are loaded."""
    environment = environment_of(settings)
    sources = environment.source_files()  # A missing source is the likeliest fault, and the quickest to find.
    sources += [file for logs in settings.sft.logs if is_local(logs) for file in files_in(Path(logs))]
    with blaming_params():
        named = (settings.model.name, settings.model.start, settings.rl.recipe)
        for path in (read := source_paths(settings)):
            if DATA.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{path} is an input, and holds this run's own {DATA}/; name a folder beside that")
        sources += read
        _require_outside_outputs([*sources, *(Path(name) for name in named if name)])
        _check_model(settings)
        sets = {f"evaluation.sets.{name}": own for name, own in set_environments(settings).items()}
        for place, own in {"env": environment, **sets}.items():
            if own.shows_images:
                require_sight(settings.model, place)
        _check_deadlines(settings, environment)
        _check_this_machine(settings, environment)
        source = recipe_of(settings).demonstrations
        has_player = settings.sft.teacher or (source and source.has_own_player)  # Neither is ever called here.
        scripted = settings.sft.demonstrations and not has_player
        if scripted and not environment.has_teacher:
            raise InputError(f"{settings.env['name']} has no teacher; set sft.teacher, or sft.demonstrations to 0")
    plans = make_plans(settings)
    for name, entry in read_recipe(settings.rl.recipe).models.items():
        if not (settings.models.get(name) or "model" in entry):
            logger.warning("models.%s is not set, so the untrained policy stands in; see `upturn agreement`.", name)
    if settings.sft.teacher and not settings.sft.demonstrations:
        logger.warning("sft.teacher is set, but sft.demonstrations is 0, so it will demonstrate nothing.")
    phases, steps = phases_of(settings.rl), len(settings.rounds) * settings.rl.steps_per_round
    if (entered := reachable(phases, steps)[0]) < len(phases):
        logger.warning("In %d steps, the run will enter only %d of its %d phases.", steps, entered, len(phases))
    teaching = {key: plans["sft"]["settings"][key] for key in ("env", "episode", "model")}
    key = digest(
        plans["synthesize"],
        plans["sft"] if settings.sft.logs else plans["sft"]["code"],
        teaching,
        plans["sft"]["parts"],
        tried_parts_plan(settings),
        bool(scripted),
        plans["evaluate"]["sets"],
        environment.waive,
    )
    passed = private_folder() / "checked" / f"{key}.json"
    if not passed.exists():
        with TemporaryDirectory(dir=private_folder()) as folder:
            write_report(passed, trial(settings, Path(folder), scripted=bool(scripted)))
    report = read_report(passed)
    if report["tasks"]["train"]:
        with blaming_params():
            _check_held_out(settings, report["tasks"]["validation"], **report["reserved"])
    return plans, report


def _require_outside_outputs(inputs: list[Path]) -> None:
    outputs = [output.resolve() for output in OUTPUTS]
    for path in inputs:
        if any(place.is_relative_to(output) for place in (path.absolute(), path.resolve()) for output in outputs):
            raise InputError(f"{path} is an input, which this run would overwrite; copy it out of {DATA}/ first")


def _check_held_out(settings: Settings, validation: int, tasks: int, tags: list[str]) -> None:
    """`tasks` and `tags` are those that are reserved for promotion."""
    if tasks == validation and (settings.validation.every or settings.evaluation.split == "validation"):
        raise InputError(TOO_FEW.format("tuning"))
    steps = len(settings.rounds) * settings.rl.steps_per_round
    if (settings.validation.every or 0) > steps:
        raise InputError(f"validation.every is {settings.validation.every}, but training has only {steps} steps")
    if not tasks and settings.promotion.automatic:
        raise InputError(TOO_FEW.format("promotion"))
    for tag in settings.promotion.guarded_tags:
        if tag not in tags:
            raise InputError(f"promotion.guarded_tags: no reserved task has the tag {tag}; {suggestion(tag, tags)}")


def _check_deadlines(settings: Settings, environment: Environment) -> None:
    """Or a program that never ends would leave its episode unscored, and the policy would not learn to avoid it."""
    limit = settings.episode.tool_seconds
    for part in environment.members():
        if isinstance(part, Sandbox) and part.seconds >= limit:
            raise InputError(f"episode.tool_seconds is {limit:g}, but should exceed the sandbox's {part.seconds:g} s")


def _check_this_machine(settings: Settings, environment: Environment) -> None:
    """With work pools, the GPU, vLLM and the keys may be on other machines."""
    if any(pool for _, pool in settings.workers.pools):
        if settings.workers.remote:
            remote_named(settings.workers.remote)
            for stage, own in {"synthesize": [environment], "evaluate": [*set_environments(settings).values()]}.items():
                members = (member for part in own for member in part.members() if isinstance(member, Environment))
                if getattr(settings.workers.pools, stage) and any(member.reads_git_history for member in members):
                    cause = "its tasks are made from a repository's commits, which do not travel through workers.remote"
                    raise InputError(f"workers.pools.{stage} is set, but {cause}; set it to null")
            for path in filter(is_outside, fixed_paths(settings)):
                logger.warning("%s is not sent to workers; name it from the project's root, or give them a copy.", path)
        return
    if settings.ray.address:
        require_ray()
    for playing in (environment, *set_environments(settings).values()):
        playing.check_with_wrappers()
    if settings.trainer.ranks > 1 or settings.sampler.name == "vllm" or settings.ray.address:
        replica_gpus(settings)
    is_elsewhere = settings.ray.address != "local" and settings.ray.runs("sampler")
    if settings.sampler.name == "vllm" and not settings.sampler.url and not is_elsewhere:
        program(settings.sampler)
    for name in (name for name, entry in settings.models.items() if entry is not None):
        named_model(name, settings.models).check()
    if settings.model.device == "cuda":
        from upturn.engines.policy import choose_device

        choose_device(settings.model, elsewhere=is_elsewhere and settings.ray.trainer)


def _check_model(settings: Settings) -> None:
    model, limit = settings.model, settings.episode.max_tokens
    if (length := read_config(config_file(model)).get("max_position_embeddings")) and limit > length:
        raise InputError(f"episode.max_tokens is {limit}, but {model.name} takes at most {length}")
    sees(model)
    if model.start:
        _check_start(model, Path(model.start))
    if model.actions == "native" or not has_chat_template(model):
        # These checks take seconds, for importing transformers.
        from upturn.engines.policy import load_renderer

        load_renderer(model)


def _check_start(model: ModelSettings, start: Path) -> None:
    folder = policy_folder(start)
    if not (folder / ADAPTER_CONFIG).is_file():
        own, named = (read_config(path) for path in (folder / MODEL_CONFIG, config_file(model)))
        if any(own.get(key) != named.get(key) for key in ("model_type", "vocab_size")):
            raise InputError(f"model.start is another kind of model than {model.name}, whose tokenizer would be used")
    elif (folder.parent / STATE).is_file():  # Other tools' adapters may name a mirror of the same weights.
        made = Checkpoint.open(folder.parent).model  # Its own start may have taken the named model's place.
        base = read_config(folder / ADAPTER_CONFIG)["base_model_name_or_path"] if made["start"] else made["name"]
        if Path(base).resolve() != Path(model.name).resolve():
            raise InputError(f"model.start is an adapter for {base}; name that as model.name, or export the policy")
