"""Commands that need no project: tasks, grade and recipes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from upturn.cli.options import Changes, Env, Json, Questions, Source
from upturn.cli.output import describe_tasks, plain, print_json
from upturn.envs import Environment
from upturn.errors import InputError
from upturn.evaluation import grading
from upturn.project.params import apply_changes, parse_changes
from upturn.recipes import environment_of, read_recipe, recipe_names
from upturn.recipes.files import Entry
from upturn.settings import Settings
from upturn.store.answers import read_answers
from upturn.store.readers import read_text
from upturn.synthesis import make_tasks


@contextmanager
def _environment(
    name: str, source: str | None, questions: str | None, changes: list[str] | None
) -> Iterator[tuple[Settings, Environment, Path]]:
    paths = {key: str(path) for key, path in {"source": source, "questions": questions}.items() if path}
    values: dict[str, Any] = {"env": {"name": name, **paths}}
    apply_changes(values, parse_changes(changes or []))
    settings = Settings.read(values)
    environment = environment_of(settings)
    with TemporaryDirectory() as assets:
        try:
            yield settings, environment, Path(assets)
        finally:
            environment.close()


def tasks(
    env: Env = "sql",
    source: Source = None,
    questions: Questions = None,
    limit: Annotated[int | None, typer.Option(min=0, help="Print only the first so many.")] = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Print the tasks of all splits, as they are read or synthesised."""
    with _environment(env, source, questions, changes) as (settings, environment, assets):
        found = make_tasks(settings, environment, assets)
    if as_json:
        print_json([asdict(task) for task in found.tasks[:limit]])
    else:
        for task in found.tasks[:limit]:
            print(plain(f"{task.id}  {task.split}  {' '.join(task.tags)}\n  {task.question}\n  {task.reference}"))
    print(describe_tasks(found.report()), file=sys.stderr)


def grade(
    answers: Annotated[
        Path, typer.Option(help="One answer a line, in the source's order; or JSONL with id and answer.")
    ],
    env: Env = "sql",
    source: Source = None,
    questions: Questions = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Grade written answers with the verdict that training uses."""
    read_text(answers)  # Fail now, and not after reading the source.
    with _environment(env, source, questions, changes) as (_, environment, assets):
        if type(environment).answer is Environment.answer:
            raise InputError(f"{env} does not define `answer`, so it cannot grade written answers")
        found = environment.tasks(assets)
        given = read_answers(answers, found)
        counts = grading.grade(environment, assets, given)
    answered = {task.id: task.split for task, _ in given if task}
    for split in sorted(set(answered.values())):
        if missing := sum(task.id not in answered for task in found.split(split)):
            print(f"{missing} {split} tasks have no answer, and are not counted.", file=sys.stderr)
    if as_json:
        print_json(counts)
    else:
        share = counts["correct"] / max(counts["graded"], 1)
        print(f"{counts['correct']} of {counts['graded']} correct ({share:.1%}), {counts['skipped']} skipped")


def recipes(as_json: Json = False) -> None:
    """List the built-in recipes."""
    shown = {*Entry.model_fields, "env"}
    listed = [{"name": name, **read_recipe(name).model_dump(include=shown)} for name in recipe_names()]
    if as_json:
        print_json(listed)
    else:
        width = max(len(recipe["name"]) for recipe in listed) + 2
        for recipe in listed:
            print(f"{recipe['name']:<{width}}{recipe['env']:<9}{recipe['summary']}")
