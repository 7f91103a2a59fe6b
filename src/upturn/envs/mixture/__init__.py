"""Several environments in one run, each with its share of the training tasks and its own results."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from upturn.envs import Environment, Instance, Teacher, World, build_environment
from upturn.errors import InputError, suggestion
from upturn.parts import Part
from upturn.records import Task
from upturn.settings import Name
from upturn.tasks import TaskSet, without_leaks
from upturn.tools import ToolCall


class Mixture(Environment):
    """A task is tagged with its member's name, and with `member/tag` for each tag of its own."""

    task_options: ClassVar[frozenset[str] | None] = frozenset({"mix"})

    mix: dict[Name, dict[str, Any] | None] = Field(
        {}, description="such as {db: {name: sql, weight: 2}, web: {name: search}}"
    )

    _members: dict[str, Environment] = PrivateAttr(default_factory=dict)
    _weights: dict[str, float] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _build_members(self, details: ValidationInfo) -> Self:
        for name, entry in self.mix.items():
            if entry is None:
                continue
            options = dict(entry)
            if type(weight := options.pop("weight", 1)) not in (int, float) or not 0 < weight < float("inf"):
                raise ValueError(f"mix.{name}.weight is {weight!r}, but should be a number above 0")
            try:
                self._members[name], self._weights[name] = build_environment(options, details.context), weight
            except InputError as error:
                raise ValueError(f"mix.{name}{str(error).removeprefix('env')}") from None
            if self._members[name].has_own_loop:
                raise ValueError(f"mix.{name} is a program, which cannot be mixed with other environments")
            if unheeded := [rule for rule in self._members[name].waive if rule not in self.waive]:
                raise ValueError(f"mix.{name}.waive has {unheeded[0]}, but only env.waive counts in a mixture")
        return self

    def tasks(self, assets: Path) -> TaskSet:
        self._require_members()
        mixed = TaskSet([])
        for name, member in self._members.items():
            (assets / name).mkdir(parents=True, exist_ok=True)
            found = member.tasks(assets / name)
            found.require_all_splits(f"env.mix.{name}")
            mixed.tasks += [_enclosed(name, task) for task in found.tasks]
            mixed.files |= {
                f"{name}/{file}": [t and _enclosed(name, t) for t in rows] for file, rows in found.files.items()
            }
            mixed.dropped.update({f"{name}: {reason}": count for reason, count in found.dropped.items()})
            mixed.notes |= {f"{name}/{key}": value for key, value in found.notes.items()}
        mixed.tasks = without_leaks(mixed.tasks, mixed.dropped)
        return mixed

    def fill(self, assets: Path) -> None:
        for name, member in self._members.items():
            (assets / name).mkdir(parents=True, exist_ok=True)
            member.fill(assets / name)

    def start(self, task: Task, assets: Path) -> Instance:
        name, own = _disclosed(task)
        return self._members[name].world(assets / name).start(own)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        name, own = _disclosed(task)
        if self._members[name].has_teacher:
            yield from self._members[name].world(assets / name).teacher(own, rng)

    def bare_world(self, assets: Path) -> World:
        worlds = {name: member.bare_world(assets / name) for name, member in self._members.items()}

        def start(task: Task) -> Instance:
            name, own = _disclosed(task)
            return worlds[name].start(own)

        def teacher(task: Task, rng: Random) -> Teacher:
            name, own = _disclosed(task)
            if self._members[name].has_teacher:
                yield from worlds[name].teacher(own, rng)

        return World(self, start, teacher)

    def answer(self, task: Task, text: str) -> ToolCall:
        name, own = _disclosed(task)
        try:
            return self._members[name].answer(own, text)
        except NotImplementedError:
            raise InputError(f"env.mix.{name} cannot grade written answers") from None

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        name, _, within = (about or "").partition("/")
        if name not in self._members:
            raise InputError(f"--about must name a member of the mixture; {suggestion(name, self._members)}")
        return _enclosed(name, self._members[name].ask(question, assets / name, within or None))

    def key_words(self, task: Task) -> list[str]:
        name, own = _disclosed(task)
        return self._members[name].key_words(own)

    def source_files(self) -> list[Path]:
        return [file for member in self._members.values() for file in member.source_files()]

    def source_state(self) -> Any:
        return {name: member.source_state() for name, member in self._members.items()}

    def _require_members(self) -> None:
        if not self._members:
            raise InputError("env.mix is empty; name its members, such as {db: {name: sql}, web: {name: search}}")

    def check(self) -> None:
        self._require_members()
        for member in self._members.values():
            member.check_with_wrappers()

    def close(self) -> None:
        for member in self._members.values():
            member.close()

    def members(self) -> Iterator[Part]:
        yield from super().members()
        yield from (part for member in self._members.values() for part in member.members())

    def paths(self) -> dict[str, str]:
        return {f"mix.{name}.{key}": path for name, m in self._members.items() for key, path in m.paths().items()}

    def fingerprint(self, *, of_tasks: bool) -> dict[str, Any]:
        mix = {
            name: {"name": (self.mix[name] or {})["name"], **member.fingerprint(of_tasks=of_tasks)}
            for name, member in self._members.items()
        }
        return super().fingerprint(of_tasks=of_tasks) | {"mix": mix}

    @property
    def has_teacher(self) -> bool:
        return any(member.has_teacher for member in self._members.values())

    @property
    def shows_images(self) -> bool:
        return any(member.shows_images for member in self._members.values())

    @property
    def calls_at_once(self) -> int | None:
        return min(filter(None, (member.queued_calls for member in self._members.values())), default=None)

    @property
    def calls_take_cores(self) -> bool:  # type: ignore[override]
        return all(member.calls_take_cores for member in self._members.values() if member.queued_calls)

    @property
    def shares(self) -> Mapping[str, float]:
        return self._weights


def _enclosed(name: str, task: Task) -> Task:
    tags = (name, *(f"{name}/{tag}" for tag in task.tags))
    return replace(task, env=f"{name}/{task.env}", input={"member": name, "input": task.input}, tags=tags, id="")


def _disclosed(task: Task) -> tuple[str, Task]:
    name = task.input["member"]
    tags = tuple(tag.removeprefix(f"{name}/") for tag in task.tags if tag != name)
    return name, replace(task, env=task.env.removeprefix(f"{name}/"), input=task.input["input"], tags=tags, id="")
