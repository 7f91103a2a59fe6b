"""Checks a project's inputs before any stage runs, because DVC deletes a stage's old output when it starts it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.engines.locating import context_length, model_file
from upturn.envs import Environment, build_environment
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.project.layout import private_folder
from upturn.project.params import blaming_params
from upturn.project.plan import make_plans
from upturn.settings import Settings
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
    if (length := context_length(model)) and limit > length:
        raise InputError(f"episode.max_tokens is {limit}, but {model.name} takes at most {length}")
    if model.actions == "native" or model.device.startswith("cuda") or not _has_chat_template(settings):
        # These checks take seconds, for importing transformers.
        from upturn.engines.policy import choose_device, load_tokenizer
        from upturn.engines.rendering import Renderer

        choose_device(model)
        Renderer(load_tokenizer(model), environment.tools, model.actions)


def _has_chat_template(settings: Settings) -> bool:
    config = model_file(settings.model, "tokenizer_config.json")
    if config is None:
        raise InputError(f"model.name: {settings.model.name} has no tokenizer_config.json")
    return "chat_template" in json.loads(config.read_bytes()) or bool(model_file(settings.model, "chat_template.jinja"))
