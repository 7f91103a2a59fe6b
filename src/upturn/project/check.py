"""Checks a project's inputs before any stage runs, because DVC deletes a stage's old output when it starts it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.engines.locating import ADAPTER_CONFIG, MODEL_CONFIG, config_file, model_file, policy_folder, read_config
from upturn.envs import Environment, build_environment
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.project.layout import DATA, ROUNDS, SFT, private_folder
from upturn.project.params import blaming_params
from upturn.project.plan import make_plans
from upturn.settings import ModelSettings, Settings
from upturn.store.checkpoints import STATE
from upturn.store.files import read_report, write_report
from upturn.tasks import TaskSet


def check(settings: Settings) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """The stages' plans and a report on the tasks. No weights are loaded."""
    environment = build_environment(settings.env)
    environment.source_files()  # A missing source is the likeliest fault, and the quickest to find.
    with blaming_params():
        _check_model(settings, environment)
        if settings.sft.demonstrations and type(environment).teacher is Environment.teacher:
            raise InputError(f"{settings.env['name']} has no teacher to demonstrate; set sft.demonstrations to 0")
    plans = make_plans(settings)
    passed = private_folder() / "checked" / f"{digest(plans['synthesize'])}.json"
    if not passed.exists():
        with TemporaryDirectory(dir=private_folder()) as assets:
            write_report(passed, splittable_tasks(settings, Path(assets)).report())
    return plans, read_report(passed)


def splittable_tasks(settings: Settings, assets: Path) -> TaskSet:
    tasks = build_environment(settings.env).tasks(assets)
    tasks.require_all_splits(settings.env.get("questions") or settings.env.get("source") or "env")
    return tasks


def _check_model(settings: Settings, environment: Environment) -> None:
    model, limit = settings.model, settings.episode.max_tokens
    if (length := read_config(config_file(model)).get("max_position_embeddings")) and limit > length:
        raise InputError(f"episode.max_tokens is {limit}, but {model.name} takes at most {length}")
    if model.start:
        _check_start(model, Path(model.start))
    if model.actions == "native" or model.device == "cuda" or not _has_chat_template(settings):
        # These checks take seconds, for importing transformers.
        from upturn.engines.policy import choose_device, load_tokenizer
        from upturn.engines.rendering import Renderer

        choose_device(model)
        Renderer(load_tokenizer(model), environment.tools, model.actions)


def _check_start(model: ModelSettings, start: Path) -> None:
    if any(start.resolve().is_relative_to(output.resolve()) for output in (SFT, ROUNDS)):
        raise InputError(f"model.start is {start}, which this run would overwrite; copy it out of {DATA}/ first")
    folder = policy_folder(start)
    if not (folder / ADAPTER_CONFIG).is_file():
        own, named = (read_config(path) for path in (folder / MODEL_CONFIG, config_file(model)))
        if any(own.get(key) != named.get(key) for key in ("model_type", "vocab_size")):
            raise InputError(f"model.start is another kind of model than {model.name}, whose tokenizer would be used")
    elif (folder.parent / STATE).is_file():  # Other tools' adapters may name a mirror of the same weights.
        base = read_config(folder / ADAPTER_CONFIG)["base_model_name_or_path"]
        if Path(base).resolve() != Path(model.name).resolve():
            raise InputError(f"model.start is an adapter for {base}; name that as model.name, or export the policy")


def _has_chat_template(settings: Settings) -> bool:
    config = model_file(settings.model, "tokenizer_config.json")
    if config is None:
        raise InputError(f"model.name: {settings.model.name} has no tokenizer_config.json")
    return "chat_template" in read_config(config) or bool(model_file(settings.model, "chat_template.jinja"))
