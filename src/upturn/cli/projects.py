"""Commands that make, check and run a project."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from upturn.cli.options import Changes, Json, Questions, Source
from upturn.cli.output import describe_results, describe_tasks, print_json
from upturn.errors import InputError, UpturnError
from upturn.project import layout
from upturn.project.params import changed_text, parse_changes, parse_settings
from upturn.recipes import read_recipe
from upturn.store.files import read_report
from upturn.store.readers import read_text
from upturn.store.sources import is_local

PATH_KEYS = ("source", "questions", "logs", "conversations", "servers", "files", "folder", "start")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    preset: Annotated[str, typer.Option(help="cpu, smoke, gpu or gpu8.")] = "cpu",
    env: Annotated[str | None, typer.Option(help="Its name, or module:Class. Default: the recipe's, or sql.")] = None,
    source: Source = None,
    questions: Questions = None,
    model: Annotated[str | None, typer.Option(help="A name on the Hugging Face Hub, or a folder.")] = None,
    recipe: Annotated[str | None, typer.Option(help="See `upturn recipes`.")] = None,
    changes: Changes = None,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Refresh the files that you have not edited.")] = False,
) -> None:
    """Make a new project, with git and DVC ready."""
    from upturn.project.scaffold import create_project, upgrade_project

    if upgrade:
        if preset != "cpu" or any((env, source, questions, model, recipe, changes)):
            raise InputError("--upgrade takes no other option; change settings with `upturn run -S`")
        refreshed, edited = upgrade_project(folder)
        print(f"Refreshed: {', '.join(refreshed) or 'nothing'}")
        if edited:
            print(f"Left as you edited them: {', '.join(edited)}")
        return
    named = {
        "env.name": env or (read_recipe(recipe).env if recipe else "sql"),
        "env.source": source,
        "env.questions": questions,
        "model.name": model,
        "rl.recipe": recipe,
    }
    given = {key: str(value) for key, value in named.items() if value} | parse_changes(changes or [])
    # In the project's own folder these stay as they were given, so that it can be moved or cloned with them.
    is_here = folder.resolve() == Path.cwd()
    kept = ("env.", "model.", "sft.") if is_here else ()
    given = {key: value if key.startswith(kept) else _anchored(key, value) for key, value in given.items()}
    sft = create_project(folder, preset, _with_own_models(given)).sft
    if not (sft.demonstrations or sft.logs or "sft.demonstrations" in given):
        print("These tasks have no teacher, so there is no cold start, and a small model may never call a tool.")
        print("For one, set sft.logs, or sft.teacher and sft.demonstrations.")
    print("Made a project. Next:", "upturn run" if is_here else f"cd {shlex.quote(str(folder))} && upturn run")


def _anchored(key: str, value: object) -> object:
    """The project is run from its own folder, so a path is made absolute. A name that is no file stays a name."""
    if key == "sft.logs" and isinstance(value, list):
        return [_anchored(key, source) for source in value]
    if key.startswith("rl.") and isinstance(value, dict):
        return {name: _anchored(f"{key}.{name}", inner) for name, inner in value.items()}
    if key == "rl.phases" and isinstance(value, list):
        return [_anchored(key, phase) for phase in value]
    if not isinstance(value, str):
        return value
    is_path = (
        (key.rpartition(".")[2] in PATH_KEYS and is_local(value) and Path(value).exists())
        or key == "model.start"
        or (key == "model.name" and Path(value).is_dir())
        or (key == "rl.recipe" and value.endswith((".yaml", ".yml")))
    )
    return str(Path(value).absolute()) if is_path else value


def _with_own_models(given: dict[str, object]) -> dict[str, object]:
    """Likewise for the folders of judges and reward models, whose options may be dotted keys or a map."""
    anchored = {key: _with_own_models(value) if isinstance(value, dict) else value for key, value in given.items()}
    for key, value in given.items():
        stem, dot, last = str(key).rpartition(".")
        is_loaded = given.get(f"{stem}{dot}use") in ("local", "reward_model")
        if is_loaded and last in ("model", "start") and isinstance(value, str) and Path(value).is_dir():
            anchored[key] = str(Path(value).absolute())
    return anchored


def check(changes: Changes = None, as_json: Json = False) -> None:
    """Check the params, the recipe and the inputs, without loading weights. -S is tried and not saved."""
    from upturn.project.check import check
    from upturn.project.memory import check_memory, describe_memory

    layout.enter_project()
    settings = parse_settings(changed_text(read_text(layout.PARAMS), parse_changes(changes or [])))
    report, memory = check(settings)[1], check_memory(settings)
    if as_json:
        print_json(report | {"memory": memory})
    else:
        print(
            describe_tasks(report),
            *([describe_memory(memory)] if memory else []),
            "The project is ready to run.",
            sep="\n",
        )


def run(
    stage: Annotated[str | None, typer.Argument(help="Stop after this stage, such as sft or update@2.")] = None,
    rounds: Annotated[int | None, typer.Option(help="How many rounds of RL.")] = None,
    changes: Changes = None,
    promote: Annotated[bool, typer.Option("--promote", help="Then try the policy against the champion.")] = False,
    as_json: Json = False,
) -> None:
    """Run the stages that are out of date. --rounds and -S are checked, then saved to params.yaml."""
    from upturn.project.launcher import launch

    layout.enter_project()
    values = parse_changes(changes or []) | ({} if rounds is None else {"rounds": rounds})
    try:
        last = launch(stage, values, promoting=promote, quiet=as_json)
    except KeyboardInterrupt:
        raise UpturnError("stopped; finished work is kept, and `upturn run` goes on from there") from None
    metrics = read_report(layout.METRICS) if last == "evaluate" else None
    if as_json:
        print_json(metrics)
    else:
        print(f"\n{describe_results(metrics)}" if metrics else f"\nUp to date as far as {last}.")
