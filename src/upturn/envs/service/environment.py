"""The service environment's options, and the wiring of its desks, tasks, episodes and teacher."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, PrivateAttr, model_validator

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.problems import SourceOptions
from upturn.envs.service import diagnosis, orders
from upturn.envs.service.desk import Desk
from upturn.envs.service.goals import Goal
from upturn.envs.service.instance import Conversation, WrittenAnswer
from upturn.envs.service.retail import tasks as retail
from upturn.envs.service.retail.desk import RetailDesk
from upturn.envs.service.retail.shop import Shop
from upturn.envs.service.tables import synthesis
from upturn.envs.service.tables.database import Database
from upturn.envs.service.tables.design import design
from upturn.envs.service.tables.desk import TableDesk
from upturn.envs.service.teacher import teach
from upturn.envs.sql.generator import generate
from upturn.envs.sql.snapshots import files_of, snapshot
from upturn.envs.sql.sources import find_databases, find_tables
from upturn.errors import InputError, suggestion, without_passwords
from upturn.models import Exchange, NamedModel
from upturn.records import Task
from upturn.store.files import read_versioned, write_json
from upturn.store.sources import Row, is_local
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

logger = logging.getLogger(__name__)
CATALOG, CATALOG_FORMAT = "service.json", 1  # In the assets: which desk there is, and what it needs.
TASKS_PER_DATABASE = 40  # Of those that are generated.


class ServiceEnvironment(SourceOptions, Environment):
    """Customer service with a simulated user, after tau-bench and MUA-RL. The final state decides."""

    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(
        {*SourceOptions.model_fields, "desk", "count", "withheld", "orders", "show_state", "designer", "scenarios"}
    )
    signals: ClassVar[frozenset[str] | None] = frozenset(
        {"state", "stated", "assertions", "relevant", "user_return", "partial"}
    )
    turn_signals: ClassVar[frozenset[str] | None] = frozenset({"user_reward", "faithful"})

    source: str | None = Field(None, min_length=1, description="a tau2 retail folder, or SQLite files; null is `desk`")
    columns: dict[str, str] = Field({}, description="has no use here")
    desk: Literal["orders", "tables", "diagnosis"] = Field("orders", description="orders, tables or diagnosis")
    count: PositiveInt = Field(2400, le=1_000_000, description="of synthesised tasks")
    withheld: float = Field(0.5, ge=0, le=1, description="the share of them in which the agent must ask for a fact")
    orders: int = Field(4, ge=2, le=12, description="of each customer at the orders desk; more is harder")
    show_state: bool = Field(False, description="true shows that desk's whole state as JSON")
    user: NamedModel | None = Field(None, description="one of models; null is a script")
    judge: NamedModel | None = Field(None, description="checks assertions in natural language; null skips them")
    simulator: NamedModel | None = Field(None, description="makes up the results of the diagnosis desk's tests")
    designer: NamedModel | None = Field(None, description="writes a database for each of the scenarios")
    scenarios: list[str] = Field([], description="such as [a bike rental, a dental practice]")

    _catalogs: dict[Path, dict[str, Any]] = PrivateAttr(default_factory=dict)
    _shops: dict[Path, Shop] = PrivateAttr(default_factory=dict)
    _databases: dict[Path, Database] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.source and not is_local(self.source):
            raise ValueError(f"source is {without_passwords(self.source)}, but must be a file or a folder")
        if self.columns:
            raise ValueError("columns has no use here, as no table of questions is read")
        if bool(self.designer) != bool(self.scenarios) or (self.designer and self.source):
            raise ValueError("designer and scenarios go together, and in place of a source")
        for option, desk in {"show_state": "orders", "simulator": "diagnosis"}.items():
            if getattr(self, option) and (self.source or self.designer or self.desk != desk):
                raise ValueError(f"{option} is for desk: {desk}, with no source and no designer")
        return self

    def tasks(self, assets: Path) -> TaskSet:
        self.close()
        assets.mkdir(parents=True, exist_ok=True)
        if self.source and retail.is_retail(Path(self.source)):
            return self._retail_tasks(Path(self.source), assets)
        if self.source or self.designer or self.desk == "tables":
            return self._table_tasks(assets)
        self._save(assets, desk=self.desk)
        if self.desk == "diagnosis":
            return self.synthesised("service", diagnosis.problems(self.count, self.seed, withheld=self.withheld))
        made = orders.problems(
            self.count, self.seed, size=self.orders, withheld=self.withheld, show_state=self.show_state
        )
        return self.synthesised("service", made)

    def start(self, task: Task, assets: Path) -> Instance:
        return Conversation(task, self._desk(task.input, assets), user=self.user, judge=self.judge)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        return teach(Goal.model_validate(task.reference), self._desk(task.input, assets))

    def answer(self, task: Task, text: str) -> ToolCall:
        return WrittenAnswer.read(text)

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        """`about` is a database, or `database/table`. An embedded desk is filled as for its first task."""
        catalog, given = self._catalog(assets), dict[str, Any]()
        if catalog["desk"] == "tables":
            names = catalog["databases"]
            name, _, table = (about or (names[0] if len(names) == 1 else "")).partition("/")
            if name not in names:
                raise InputError(f"--about must name a database; {suggestion(name, names):.300}")
            tables = list(self._database(assets, name).tables)
            if table and table not in tables:
                raise InputError(f"--about: {name} has no table {table}; {suggestion(table, tables):.300}")
            given = {"database": name, "tables": [table] if table else tables}
        elif catalog["desk"] == "diagnosis":
            given |= next(diagnosis.problems(1, self.seed, withheld=0)).input
        elif catalog["desk"] == "orders":
            given |= next(orders.problems(1, self.seed, size=self.orders, withheld=0, show_state=False)).input
        return Task("service", "test", question, given, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        return list(dict.fromkeys([*(task.reference or {}).get("key_words", ()), *super().key_words(task)]))

    def simulation(self, task: Task) -> list[Exchange]:
        return diagnosis.exchanges(task.input)

    def source_files(self) -> list[Path]:
        if not self.source:
            return []
        if retail.is_retail(source := Path(self.source)):
            return [source / name for name in retail.FILES if (source / name).exists()]
        return [file for database in _databases_in(source).values() for file in files_of(database)]

    def close(self) -> None:
        while self._databases:
            self._databases.popitem()[1].close()
        self._shops.clear()
        self._catalogs.clear()

    @property
    def has_simulation(self) -> bool:
        return self.desk == "diagnosis" and not (self.source or self.designer)

    @property
    def calls_at_once(self) -> int | None:
        return min((model.concurrency for model in (self.user, self.judge, self.simulator) if model), default=None)

    def _retail_tasks(self, folder: Path, assets: Path) -> TaskSet:
        self._save(assets, desk="retail", **retail.read_catalog(folder))
        made = retail.problems(folder, Shop(self._catalog(assets)))
        rows = [Row(retail.TASKS, {"problem": problem}, None) for problem in made]
        found = self.imported("service", {retail.TASKS: rows}, lambda row: row.cells["problem"])
        asserting = sum("assertions" in task.reference for task in found.tasks)
        if asserting and not self.judge:
            logger.warning("%d tasks have assertions in natural language, which only env.judge checks.", asserting)
        return replace(found, notes={"tasks_with_assertions": asserting})

    def _table_tasks(self, assets: Path) -> TaskSet:
        dropped: Counter[str] = Counter()
        names = self._fill(assets, dropped)
        self._save(assets, desk="tables", databases=names)
        origin = self.source or ("env.designer" if self.designer else "env.desk")
        try:
            databases = {name: self._database(assets, name) for name in names}
            made = list(synthesis.problems(databases, self.count, self.seed, withheld=self.withheld, dropped=dropped))
        except sqlite3.Error as error:
            raise InputError(f"{origin}: a database cannot be used: {error}") from None
        finally:
            self.close()
        if not made:
            cause = ", ".join(f"{reason} ({count})" for reason, count in dropped.most_common(3)) or "no table has rows"
            raise InputError(f"{origin}: no task can be made: {cause}")
        return self.synthesised("service", made, dropped)

    def _fill(self, assets: Path, dropped: Counter[str]) -> list[str]:
        """Put the databases into the assets, and name them."""

        def vacant(name: str) -> Path:
            (path := _path(assets, name)).unlink(missing_ok=True)
            return path

        if self.source:
            files = _databases_in(Path(self.source))
            for name, file in files.items():
                snapshot(file, vacant(name))
            return list(files)
        if model := self.designer:
            wanted = {f"scenario_{number}": text for number, text in enumerate(dict.fromkeys(self.scenarios), 1)}
            written = model.side_by_side(lambda name: design(model, wanted[name], vacant(name), self.seed), wanted)
            dropped.update("the designer's script does not run" for runs in written if not runs)
            return [name for name, runs in zip(wanted, written, strict=True) if runs]
        names = [f"generated_{number}" for number in range(-(-self.count // TASKS_PER_DATABASE))]
        for name in names:
            generate(vacant(name), Random(f"{self.seed}/{name}"))
        return names

    def _desk(self, given: Mapping[str, Any], assets: Path) -> Desk:
        match (catalog := self._catalog(assets))["desk"]:
            case "retail":
                if assets not in self._shops:
                    self._shops[assets] = Shop(catalog)
                return RetailDesk(self._shops[assets])
            case "tables":
                return TableDesk(self._database(assets, given["database"]), given["tables"])
            case "diagnosis":
                return diagnosis.RepairDesk(given, self.simulator)
        return orders.OrderDesk(given, show_state=self.show_state)

    def _save(self, assets: Path, **catalog: Any) -> None:
        write_json(assets / CATALOG, {"format": CATALOG_FORMAT, **catalog})

    def _catalog(self, assets: Path) -> dict[str, Any]:
        if assets not in self._catalogs:
            self._catalogs[assets] = read_versioned(assets / CATALOG, CATALOG_FORMAT)
        return self._catalogs[assets]

    def _database(self, assets: Path, name: str) -> Database:
        if (path := _path(assets, name)) not in self._databases:
            self._databases[path] = Database(path)
        return self._databases[path]


def _databases_in(source: Path) -> dict[str, Path]:
    if find_tables(source):
        raise InputError(
            f"{source}: service needs a SQLite database, a SQL dump or tau2-bench's retail folder, and not tables in "
            "files; load them into SQLite, with their keys"
        )
    return find_databases(source)


def _path(assets: Path, database: str) -> Path:
    return assets / f"{database}.sqlite"
