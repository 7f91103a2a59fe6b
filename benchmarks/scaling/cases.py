"""What is measured, and at which size."""

import asyncio
import os
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scaling import inputs
from tests.envs.promises import taught
from tests.envs.sql.company import serving
from upturn.envs import build_environment
from upturn.envs.code.repository.trees import Store, read_folder
from upturn.store.conversations import read_conversations
from upturn.store.sources import read_source

EPISODES = 50


def synthesise(options):
    with TemporaryDirectory() as assets, closing(build_environment(options)) as environment:
        return {"tasks": len(environment.tasks(Path(assets)).tasks)}


def synthesise_and_play(options):
    async def play(world, tasks):
        return [await taught(world, task) for task in tasks]

    with TemporaryDirectory() as assets, closing(build_environment(options)) as environment:
        tasks = environment.tasks(Path(assets)).tasks
        played = asyncio.run(play(environment.world(Path(assets)), tasks[:: max(1, len(tasks) // EPISODES)][:EPISODES]))
    return {
        "tasks": len(tasks),
        "teacher": sum(won for _, won in played) / len(played),
        "longest_observation": max(len(seen.text) for attempt, _ in played for _, seen in attempt.history),
    }


def store_repository(folder):
    """After this, each bug costs a run or two of the user's tests."""
    with TemporaryDirectory() as assets:
        Store(Path(assets)).save(files := read_folder(folder, 64))
    return {"files": len(files)}


def read(path):
    if path.endswith("logs.jsonl"):
        return {"rows": len(read_conversations(path))}
    return {"rows": sum(map(len, read_source(path, {"question": (), "answer": ()}).values()))}


@dataclass(frozen=True)
class Case:
    write: Callable
    size: int
    work: Callable = synthesise_and_play
    warm_up: int = 40

    @contextmanager
    def inputs(self, folder, sizes):
        for size in sizes:
            (folder / str(size)).mkdir()
        yield [self.write(folder / str(size), size) for size in sizes]


class ServerCase(Case):
    @contextmanager
    def inputs(self, folder, sizes):
        with serving() as server:
            os.environ["PGPASSWORD"] = server.password
            yield [self.write(server, size) for size in sizes]


def embedded(name, key, **options):
    return lambda folder, count: {"name": name, key: count, **options}


CASES = {
    "search:passages": Case(inputs.passages, 10_000, warm_up=300),
    "search:questions": Case(inputs.questions, 10_000, synthesise),
    "search:walks": Case(embedded("search", "walks", pages=2400), 400),
    "math:embedded": Case(embedded("math", "problems"), 5000, warm_up=200),
    "math:table": Case(inputs.sums, 5000),
    "code:embedded": Case(embedded("code", "count"), 5000, synthesise),
    "code:table": Case(inputs.programs, 5000, synthesise),
    "code:optimisation": Case(embedded("code", "count", mode="optimisation"), 100, synthesise, warm_up=20),
    "code:repository": Case(inputs.repository, 2000, store_repository),
    "service:embedded": Case(embedded("service", "count"), 5000),
    "service:tables": Case(inputs.shop, 500),
    # There are too few smaller boards to go on giving new tasks.
    "game:frozen_lake": Case(embedded("game", "count", game={"use": "frozen_lake", "size": 6}), 1000),
    "mcp:embedded": Case(embedded("mcp", "count"), 5000),
    "mcp:table": Case(inputs.tickets, 5000, synthesise),
    "trl:class": Case(embedded("examples.trl.lockers:Lockers", "count"), 5000, synthesise),
    "sql:postgres": ServerCase(inputs.company_on_server, 200, warm_up=10),
    "sql:sqlite": Case(inputs.company_in_sqlite, 200, warm_up=10),
    "sql:csv": Case(inputs.orders, 10_000, warm_up=200),
} | {f"read:{name}": Case(partial(inputs.table, name), 10_000, read) for name in inputs.WRITERS}
