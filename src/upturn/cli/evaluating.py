"""`upturn evaluate`, which needs no project."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from upturn.cli.options import Changes, Env, Json, Questions, Source
from upturn.cli.output import describe_players, print_json
from upturn.errors import InputError
from upturn.project.params import parse_changes
from upturn.settings import Settings
from upturn.store.files import REPORT, read_versioned, replacing, write_report

ENDPOINT = "endpoint"
# A model that was not trained here says more, and takes more turns, than a preset allows.
ROOMY = {"episode.max_turns": 12, "episode.max_reply_tokens": 512, "episode.max_tokens": 8192}


def evaluate(
    model: Annotated[
        str | None,
        typer.Option(help="A name on the Hub, a folder or a checkpoint; with --url, its name there."),
    ] = None,
    url: Annotated[str | None, typer.Option(help="An OpenAI-compatible API, such as http://localhost:8000/v1.")] = None,
    key_env: Annotated[str | None, typer.Option(help="The environment variable that holds its key.")] = None,
    teacher: Annotated[bool, typer.Option("--teacher", help="Play the environment's own script too.")] = False,
    env: Env = "sql",
    source: Source = None,
    questions: Questions = None,
    output: Annotated[Path | None, typer.Option(help="A new folder for the episodes and the figures.")] = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Play an environment's test tasks with any model or endpoint. Nothing is trained."""
    if output and output.exists():
        raise InputError(f"{output}: it exists; choose another folder")
    given = {"env.name": env} | {f"env.{k}": v for k, v in {"source": source, "questions": questions}.items() if v}
    given |= _player_params(model, url, key_env) | parse_changes(changes or [])
    settings = _settings(given)
    if not (model or teacher or settings.evaluation.baselines):
        raise InputError("there is nobody to play; give --model, --teacher or -S evaluation.baselines")

    from upturn.evaluation.exam import Exam
    from upturn.evaluation.policies import Player
    from upturn.models import named_model
    from upturn.rollout.script import Script

    players: dict[str, Player] = {}
    if model:
        players["model"] = named_model(ENDPOINT, settings.models) if url else None
    players |= {"teacher": Script()} if teacher else {}
    with TemporaryDirectory() as scratch, replacing(output or Path(scratch) / "output") as folder:
        exam = Exam(settings, players, folder, Path(scratch))
        with redirect_stdout(sys.stderr):  # Ray prints its news there.
            metrics = exam.alone(whole=bool(source or questions))
        write_report(folder / REPORT, metrics)
    if as_json:
        print_json(metrics)
    else:
        print(describe_players(metrics, settings.evaluation.split))


def _player_params(model: str | None, url: str | None, key_env: str | None) -> dict[str, Any]:
    from upturn.agent_file import AGENT_FILE, AGENT_FORMAT
    from upturn.store.checkpoints import STATE, Checkpoint

    if (url and not model) or (key_env and not url):
        raise InputError("--url needs --model, the name that the server knows, and --key-env needs --url")
    if url:
        return {f"models.{ENDPOINT}": {"use": "endpoint", "url": url, "model": model, "key_env": key_env}}
    if not model:
        return {}
    if (Path(model) / STATE).is_file():
        made = Checkpoint.open(Path(model)).model
        return {f"model.{key}": value for key, value in made.items()} | {"model.start": model}
    if (Path(model) / AGENT_FILE).is_file():
        return {"model.name": model, "model.actions": read_versioned(Path(model) / AGENT_FILE, AGENT_FORMAT)["actions"]}
    return {"model.name": model}


def _settings(given: dict[str, Any]) -> Settings:
    """The environment's tasks are those of the `cpu` preset, so that the figures can stand beside a project's."""
    from upturn.engines.locating import config_file, read_config
    from upturn.project.scaffold import preset_settings

    changes = {"rl.recipe": "grpo", **ROOMY, **given}
    settings = preset_settings("cpu", changes)
    length = read_config(config_file(settings.model)).get("max_position_embeddings")
    if length and length < settings.episode.max_tokens and "episode.max_tokens" not in given:
        return preset_settings("cpu", changes | {"episode.max_tokens": length})
    return settings
