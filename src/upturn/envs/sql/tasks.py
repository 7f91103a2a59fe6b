"""Tasks for the SQL environment: read from the user's questions where there are some, and synthesised otherwise."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import ceil
from pathlib import Path
from random import Random
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from upturn.envs.sql.executor import Result
from upturn.envs.sql.generator import generate
from upturn.envs.sql.schema import Run, read_schema
from upturn.envs.sql.snapshots import snapshot
from upturn.envs.sql.sources import Question, find_databases, find_question_files, read_questions
from upturn.envs.sql.syntax import tags_of, tidy
from upturn.envs.sql.synthesis import Query, synthesise, without_common_results
from upturn.errors import InputError
from upturn.hashing import digest, seed_of
from upturn.parts import Options
from upturn.progress import progress
from upturn.records import Split, Task
from upturn.tasks import TaskSet, split_by_hash, without_leaks

Connect = Callable[[Path], Run]


class TaskOptions(Options):
    source: str | None = Field(None, min_length=1)
    questions: str | None = Field(None, min_length=1)
    seed: NonNegativeInt = 0
    databases: PositiveInt = 150
    queries: PositiveInt = 1800
    phrasings: int = Field(2, ge=1, le=3)
    split_by: Literal["query", "database"] | None = None
    validation_share: float = Field(0.15, gt=0, lt=0.5)
    test_share: float = Field(0.2, gt=0, lt=0.5)

    def split_key(self, database: str, sql: str) -> str:
        """What a task's split is a hash of. It never depends on how much data there is."""
        by_database = self.split_by == "database" if self.split_by else self.source is None
        return database if by_database else _family(database, sql)

    def question_files(self) -> dict[Path, Split | None]:
        if self.questions:
            return {Path(self.questions): None}
        return find_question_files(Path(self.source)) if self.source else {}


def database_path(assets: Path, name: str) -> Path:
    return assets / f"{name}.sqlite"


def build_tasks(options: TaskOptions, assets: Path, connect: Connect) -> TaskSet:
    assets.mkdir(parents=True, exist_ok=True)
    if options.source is None:
        if options.questions:
            raise InputError("env.questions is set, so env.source must name the database that they ask about")
        names = [f"db{number:04}" for number in range(options.databases)]
        for name in names:
            generate(database_path(assets, name), Random(seed_of(options.seed, name)))
        return _synthesised(options, names, assets, connect)
    databases = find_databases(Path(options.source))
    if files := options.question_files():
        return _imported(options, databases, files, assets, connect)
    for name, path in databases.items():
        snapshot(path, database_path(assets, name))
    return _synthesised(options, list(databases), assets, connect)


def _family(database: str, sql: str) -> str:
    return digest(database, tidy(sql).lower())


def _synthesised(options: TaskOptions, names: list[str], assets: Path, connect: Connect) -> TaskSet:
    dropped: Counter[str] = Counter()
    queries: list[tuple[str, Query]] = []
    with progress("synthesis", len(names)) as advance:
        for name in names:
            run, rng = connect(database_path(assets, name)), Random(seed_of(options.seed, name, "queries"))
            found = synthesise(run, read_schema(run), ceil(options.queries / len(names)), rng, dropped)
            queries += [(name, query) for query in found]
            advance(1, "")
    if not queries:
        cause = "every question was dropped: " + str(dict(dropped)) if dropped else "no table has any rows"
        raise InputError(f"{options.source}: there is nothing to ask about: {cause}")
    tasks = []
    for name, query in without_common_results(queries, dropped):
        family = _family(name, query.sql)
        split = split_by_hash(options.split_key(name, query.sql), options.validation_share, options.test_share)
        phrasings = sorted(query.phrasings, key=lambda text: digest(options.seed, text))[: options.phrasings]
        tags = tags_of(query.sql)
        tasks += [Task("sql", split, t, {"database": name}, query.sql, family, tags, "synthesis") for t in phrasings]
    return TaskSet(without_leaks(tasks, dropped), dropped)


def _imported(
    options: TaskOptions, databases: dict[str, Path], files: dict[Path, Split | None], assets: Path, connect: Connect
) -> TaskSet:
    listed = {path: read_questions(path, split) for path, split in files.items()}
    one_file = not Path(options.source or "").is_dir()
    named = {question.database for questions in listed.values() for question in questions}
    if len(databases) == 1 and (named == {None} or (one_file and len(named - {None}) == 1)):
        # There is one database and the questions ask about one, whatever they call it.
        (only,) = databases
        listed = {path: [replace(q, database=only) for q in questions] for path, questions in listed.items()}
    everything = [question for questions in listed.values() for question in questions]
    split_of = _splitter(options, everything)
    for name in sorted({question.database or "" for question in everything} & databases.keys()):
        snapshot(databases[name], database_path(assets, name))

    found = TaskSet([])
    first_fault = ""
    with progress("checking gold queries", len(everything)) as advance:
        for path, questions in listed.items():
            file = path.name if options.questions else path.relative_to(options.source or "").as_posix()
            rows = found.files[file] = []
            for question in questions:
                name = question.database or ""
                result = connect(database_path(assets, name))(question.sql) if name in databases else None
                if fault := _fault(question, result):
                    found.dropped[fault] += 1
                    detail = result.error if result and result.error else f"database {name or 'not named'}"
                    first_fault = first_fault or f"{path}, {question.place}: {fault} ({detail})"
                    rows.append(None)
                else:
                    rows.append(_task(question, split_of(question), file, empty=not (result and result.rows)))
                advance(1, "")
    found.tasks = without_leaks((task for rows in found.files.values() for task in rows if task), found.dropped)
    if not found.tasks:
        raise InputError(f"no question can be used; the first is {first_fault}")
    found.notes["share_passed_by_an_empty_result"] = sum("empty" in t.tags for t in found.tasks) / len(found.tasks)
    return found


def _fault(question: Question, result: Result | None) -> str | None:
    if not question.text or not question.sql:
        return "question or gold query is blank"
    if result is None:
        return "database is absent"
    return "gold query fails" if result.error else None


def _task(question: Question, split: Split, file: str, *, empty: bool) -> Task:
    name = question.database or ""
    tags = (*tags_of(question.sql), *filter(None, [question.difficulty, "empty" if empty else None]))
    family = _family(name, question.sql)
    return Task("sql", split, question.text, {"database": name}, question.sql, family, tags, file)


def _splitter(options: TaskOptions, questions: list[Question]) -> Callable[[Question], Split]:
    """The source's own split is kept. Whichever held-out split it lacks is taken from its training questions."""
    given = {question.split for question in questions}
    validation = 0.0 if "validation" in given else options.validation_share
    test = 0.0 if "test" in given else options.test_share

    def split_of(question: Question) -> Split:
        key = options.split_key(question.database or "", question.sql)
        if question.split is None:
            return split_by_hash(key, options.validation_share, options.test_share)
        return split_by_hash(key, validation, test) if question.split == "train" else question.split

    return split_of
