"""Further test sets: `evaluation.sets` lays each one's options over `env`."""

from collections.abc import Sequence
from pathlib import Path

from upturn.envs import Environment, build_environment
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.recipes import environment_of
from upturn.records import Task
from upturn.settings import Settings
from upturn.tasks import TaskSet


def set_environments(settings: Settings) -> dict[str, Environment]:
    found: dict[str, Environment] = {}
    for name, options in settings.evaluation.sets.items():
        if options is None:
            continue
        try:
            found[name] = _environment(settings, options)
        except InputError as error:
            raise InputError(f"evaluation.sets.{name}: {error}") from None
    return found


def set_paths(settings: Settings) -> dict[str, str]:
    """The files and folders that the sets name themselves, and do not inherit, by their dotted keys in the params."""
    return {
        f"evaluation.sets.{name}.{key}": path
        for name, environment in set_environments(settings).items()
        for key, path in environment.paths().items()
        if key.partition(".")[0] in (settings.evaluation.sets[name] or {})
    }


def _environment(settings: Settings, options: dict[str, object]) -> Environment:
    if options.get("name", settings.env["name"]) == settings.env["name"]:
        # What belongs to the project's source would misread another.
        stale = ("questions", "columns") if "source" in options else ()
        kept = {key: value for key, value in settings.env.items() if key not in stale}
        return environment_of(settings.model_copy(update={"env": kept | options}))
    return build_environment(options, settings.models)


def held_out(found: TaskSet, *, whole: bool) -> list[Task]:
    """With `whole`, a source of questions that names no test rows is all for testing."""
    return found.tasks if whole and found.files and not found.own_test else found.split("test")


def unseen_tasks(
    settings: Settings, name: str, environment: Environment, assets: Path, training: Sequence[Task], whole: bool = False
) -> tuple[list[Task], int]:
    """A set's tasks, and how many were left out because training has them too. `whole` is said of `env`'s source."""
    assets.mkdir(parents=True, exist_ok=True)
    own_source = {"source", "questions"} & (settings.evaluation.sets[name] or {}).keys()
    try:
        tasks = held_out(environment.tasks(assets), whole=whole or bool(own_source))
    finally:
        environment.close()
    families = {task.family for task in training}
    # Another file may spell the same problem's input differently. In one source, other input is another problem.
    # Where there are images, the words alone do not make the problem.
    texts = {_text(task) for task in training} if own_source and not environment.shows_images else set()
    if not (unseen := [task for task in tasks if task.family not in families and _text(task) not in texts]):
        raise InputError(f"evaluation.sets.{name}: it has no test task that training has not seen")
    return unseen, len(tasks) - len(unseen)


def _text(task: Task) -> str:
    return digest(task.question.casefold().split(), task.reference)
