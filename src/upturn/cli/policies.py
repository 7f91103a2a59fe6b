"""Commands for what a run has made: ask, show and export."""

from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from upturn.cli.options import Json
from upturn.cli.output import describe_episode, episode_as_json, plain, print_json
from upturn.errors import InputError
from upturn.project import layout
from upturn.project.serving import trained
from upturn.recipes import environment_of
from upturn.settings import Settings


class Which(StrEnum):
    BASE = "base"
    SFT = "sft"
    RL = "rl"


WhichOption = Annotated[Which, typer.Option("--policy", help="The starting model, the cold start or the final policy.")]


def _trained(which: Which) -> tuple[Settings, Path | None]:
    layout.enter_project()
    if not layout.TASKS.is_dir():
        raise InputError(f"{layout.TASKS} is missing; `upturn run` or `dvc pull` makes it")
    return trained(which.value)


def ask(
    question: str,
    about: Annotated[str | None, typer.Option(help="Which database, if the source has several.")] = None,
    which: WhichOption = Which.RL,
    as_json: Json = False,
) -> None:
    """Put a question to the trained agent and see its turns."""
    if not question.strip():
        raise InputError("the question is empty")
    settings, checkpoint = _trained(which)
    task = environment_of(settings).ask(question, layout.ASSETS, about)
    from upturn.evaluation.policies import evaluate

    # For one episode, starting vLLM or Ray would take longer than it saves.
    defaults = {key: Settings.model_fields[key].default for key in ("evaluation", "sampler", "trainer", "ray")}
    once = settings.model_copy(update=defaults)
    (episode,) = evaluate(once, checkpoint, [task], layout.ASSETS, label=which.value)[0].episodes
    if as_json:
        print_json(episode_as_json(task, episode))
    else:
        print(describe_episode(task, episode))


def show(
    folder: Annotated[
        Path | None,
        typer.Argument(help="Such as data/rounds/2, or what was served. Default: the final policy's evaluation."),
    ] = None,
    success: Annotated[bool | None, typer.Option("--successes/--failures", help="Default: both.")] = None,
    tag: Annotated[str | None, typer.Option(help="Only tasks with this tag.")] = None,
    task: Annotated[str | None, typer.Option(help="Only the task whose id starts with this.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many episodes; 0 for all.")] = 5,
    as_json: Json = False,
) -> None:
    """Read stored episodes."""
    from upturn.store.served import read_served
    from upturn.store.tables import each_group, episode_folders

    if folder is None:
        layout.enter_project()
        folder = layout.EVALUATION / "rl"
    served = read_served(folder)[::-1]  # The newest first.
    matching = (
        (group.task, episode)
        for group in served or (group for place in episode_folders(folder) for group in each_group(place))
        if group.task.id.startswith(task or "") and (tag is None or tag in group.task.tags)
        for episode in group.episodes
        if success is None or (episode.verdict and episode.verdict.success == success)
    )
    shown = list(islice(matching, limit or None))
    if as_json:
        print_json([episode_as_json(*pair) for pair in shown])
    else:
        print("\n\n".join(f"{plain(e.id)}\n{describe_episode(t, e)}" for t, e in shown) or "No episode matches.")


def export(folder: Annotated[Path, typer.Argument(metavar="DIR")], which: WhichOption = Which.RL) -> None:
    """Write the trained policy as a plain Hugging Face model folder, with its prompt, tools and action format."""
    target = folder.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{folder}: it exists and is not an empty folder; choose another")
    settings, checkpoint = _trained(which)
    from upturn.export import export
    from upturn.store.tables import read_tasks

    export(settings, checkpoint, read_tasks(layout.tasks_file("train"))[0], layout.ASSETS, target)
    print(f"Exported to {folder}")
