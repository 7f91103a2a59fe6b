"""Tasks for the SQL environment: read from the user's questions where there are some, and synthesised otherwise."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from math import ceil
from pathlib import Path
from random import Random

from upturn.envs.sql.access import Access
from upturn.envs.sql.database import Database, SqliteDatabase
from upturn.envs.sql.executor import Result
from upturn.envs.sql.options import TaskOptions
from upturn.envs.sql.sources import Question, read_questions
from upturn.envs.sql.syntax import as_names, tags_of, tidy
from upturn.envs.sql.synthesis import Query, synthesise, without_common_results
from upturn.errors import InputError
from upturn.hashing import digest, seed_of
from upturn.progress import progress
from upturn.records import Split, Task
from upturn.tasks import TaskSet, split_by_hash, without_leaks

Prepare = Callable[[Collection[str]], dict[str, Database]]  # Puts the named databases in the assets, and opens them.


def build_tasks(options: TaskOptions, names: list[str], prepare: Prepare, access: Access) -> TaskSet:
    if options.source is None and options.questions:
        raise InputError("env.questions is set, so env.source must name the database that they ask about")
    listed = {}
    for source, split in options.question_files().items():
        for file, questions in read_questions(source, split, options.columns).items():
            listed[file if options.questions else Path(source).relative_to(options.source or "").as_posix()] = questions
    if options.columns and not listed:
        raise InputError("env.columns names the columns of env.questions, which is not set; see env.allow_columns")
    return _imported(options, names, listed, prepare, access) if listed else _synthesised(options, prepare(names))


def _split_key(options: TaskOptions, database: str, sql: str) -> str:
    """What a task's split is a hash of. It never depends on how much data there is."""
    by_database = options.split_by == "database" if options.split_by else options.source is None
    return database if by_database else _family(database, sql)


def _family(database: str, sql: str) -> str:
    return digest(database, tidy(sql).lower())


def _synthesised(options: TaskOptions, databases: dict[str, Database]) -> TaskSet:
    dropped: Counter[str] = Counter()
    queries: list[tuple[str, Query]] = []
    with progress("synthesis", len(databases)) as advance:
        for name, database in databases.items():
            rng = Random(seed_of(options.seed, name, "queries"))
            found = synthesise(database, ceil(options.queries / len(databases)), rng, dropped)
            queries += [(name, query) for query in found]
            advance(1, "")
    if not queries:
        cause = "every question was dropped: " + str(dict(dropped)) if dropped else "no table has any rows"
        raise InputError(f"{options.source}: there is nothing to ask about: {cause}")
    tasks = []
    for name, query in without_common_results(queries, dropped):
        family = _family(name, query.sql)
        split = split_by_hash(_split_key(options, name, query.sql), options.validation_share, options.test_share)
        phrasings = sorted(query.phrasings, key=lambda text: digest(options.seed, text))[: options.phrasings]
        tags = tags_of(query.sql)
        tasks += [Task("sql", split, t, {"database": name}, query.sql, family, tags, "synthesis") for t in phrasings]
    return TaskSet(without_leaks(tasks, dropped), dropped)


def _imported(
    options: TaskOptions, names: list[str], listed: dict[str, list[Question]], prepare: Prepare, access: Access
) -> TaskSet:
    one_file = not Path(options.source or "").is_dir()
    named = {question.database for questions in listed.values() for question in questions}
    if len(names) == 1 and (named == {None} or (one_file and len(named - {None}) == 1)):
        # There is one database and the questions ask about one, whatever they call it.
        (only,) = names
        listed = {file: [replace(q, database=only) for q in questions] for file, questions in listed.items()}
    everything = [question for questions in listed.values() for question in questions]
    split_of = _splitter(options, everything)
    databases = prepare(sorted({question.database or "" for question in everything}.intersection(names)))

    found = TaskSet([], own_test=any(question.split == "test" for question in everything))
    first_fault = ""
    with progress("checking gold queries", len(everything)) as advance:
        for file, questions in listed.items():
            rows = found.files[file] = []
            for question in questions:
                name = question.database or ""
                result = _try(databases[name], question.sql, access) if name in databases else None
                if fault := _fault(question, result):
                    found.dropped[fault] += 1
                    detail = result.error if result and result.error else f"database {name or 'not named'}"
                    first_fault = first_fault or f"{question.where}: {fault} ({detail})"
                    rows.append(None)
                else:
                    rows.append(_task(question, split_of(question), file, empty=not (result and result.rows)))
                advance(1, "")
    found.tasks = without_leaks((task for rows in found.files.values() for task in rows if task), found.dropped)
    if not found.tasks:
        raise InputError(f"no question can be used; the first is {first_fault}")
    found.notes["share_passed_by_an_empty_result"] = sum("empty" in t.tags for t in found.tasks) / len(found.tasks)
    return found


def _try(database: Database, sql: str, access: Access) -> Result:
    """SQLite takes an unknown "name" for a string, so a query that reads a hidden column could seem to work."""
    return database.run(as_names(sql, access.hidden_names) if isinstance(database, SqliteDatabase) else sql)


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
        key = _split_key(options, question.database or "", question.sql)
        if question.split is None:
            return split_by_hash(key, options.validation_share, options.test_share)
        return split_by_hash(key, validation, test) if question.split == "train" else question.split

    return split_of
