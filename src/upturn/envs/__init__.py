"""Environments. They speak messages and tool calls, never tokens. Each built-in one is a folder here."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from random import Random
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from upturn.envs.instance import Budget, Instance, Teacher
from upturn.envs.world import World, Wrapper
from upturn.errors import InputError
from upturn.models import Exchange
from upturn.parts import Models, Nested, Part, build_part
from upturn.records import Task
from upturn.store.hub import hub_commit, is_on_hub
from upturn.store.sources import files_in, is_local
from upturn.store.yaml import read_yaml
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

__all__ = ["Budget", "Environment", "Instance", "Teacher", "World", "build_environment"]
Rule = Literal["reset", "determinism", "isolation", "forking", "idleness"]


class Environment(Part):
    """A kind of work, configured by `env` in the params: where its tasks come from and how one is played.

    `assets` is a folder for the files that tasks refer to. It is stored and versioned with them, and an episode
    reads nothing else of the user's.
    """

    package: ClassVar[str] = __name__
    built_ins_are_folders: ClassVar[bool] = True
    has_own_loop: ClassVar[bool] = False  # A program plays its episodes, and not one of upturn's agents.
    calls_take_cores: ClassVar[bool] = False  # So `calls_at_once` holds for each machine of a cluster.
    # Options that change which tasks there are. None: all of them may.
    task_options: ClassVar[frozenset[str] | None] = None
    # Options that name the user's files. Their content is fingerprinted, and not their place.
    path_options: ClassVar[frozenset[str]] = frozenset()
    # The signals of its verdicts, so that a reward for a misspelt one is refused. None: any may be there.
    signals: ClassVar[frozenset[str] | None] = None
    turn_signals: ClassVar[frozenset[str] | None] = None  # Likewise those of its observations.

    wrappers: list[Annotated[Wrapper, Nested(Wrapper)]] = Field([], description="such as [{use: retry, attempts: 3}]")
    waive: list[Rule] = Field([], description="rules of the contract that `upturn check` is not to test")

    @abstractmethod
    def tasks(self, assets: Path) -> TaskSet:
        """Read or synthesise the tasks, and fill `assets`."""

    @abstractmethod
    def start(self, task: Task, assets: Path) -> Instance:
        """It runs in the event loop, so slow work belongs in the instance's `opening`."""

    def fill(self, assets: Path) -> None:
        """Only fill `assets`, from the source as it is now, for `upturn serve`."""
        self.tasks(assets)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """A script that solves the task, for the cold start. Where it knows no way, it yields nothing."""
        raise NotImplementedError(f"{type(self).__name__} has no teacher; set sft.demonstrations to 0")

    def answer(self, task: Task, text: str) -> ToolCall:
        """The call that hands in a finished answer, for `upturn grade`."""
        raise NotImplementedError(f"{type(self).__name__} cannot grade a written answer")

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        """A task with no reference, for `upturn ask`. `about` picks among the assets."""
        return Task(type(self).__name__, "test", question, {}, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        """What a paraphrase of the question must keep, letter for letter. By default, its numbers."""
        return re.findall(r"\d+(?:[.,:/-]\d+)*", task.question)

    def simulation(self, task: Task) -> list[Exchange]:
        """What a model that stands in for its tools may be asked in this task, with the true results."""
        return []

    def source_files(self) -> list[Path]:
        """The user's files that the tasks are made from."""
        return [file for path in self.paths().values() for file in files_in(Path(path))]

    @property
    def reads_git_history(self) -> bool:
        """Whether its tasks are made from a repository's commits, which are not among its `source_files`."""
        return False

    def source_state(self) -> Any:
        """A JSON value that changes when a source that is not a file does, such as a server's schema."""
        named = (getattr(self, key) for key in sorted(self.path_options))
        return [hub_commit(source) for source in named if is_on_hub(source)] or None

    def check(self) -> None:
        """Raise an `InputError` if this machine lacks something that playing needs."""

    def check_with_wrappers(self) -> None:
        self.check()
        for wrapper in self.wrappers:
            wrapper.check()

    def close(self) -> None:
        """End any helper processes. The environment can be used again afterwards."""

    @property
    def has_teacher(self) -> bool:
        return type(self).teacher is not Environment.teacher

    @property
    def shows_images(self) -> bool:
        """Then `upturn check` refuses a model that cannot see."""
        return False

    @property
    def has_simulation(self) -> bool:
        return type(self).simulation is not Environment.simulation

    @property
    def calls_at_once(self) -> int | None:
        """A limit on the calls to all instances together. A call's deadline starts when it gets its turn."""
        return None

    @property
    def queued_calls(self) -> int | None:
        """The limit that is left to the rollout."""
        return None if any(wrapper.queues_calls for wrapper in self.wrappers) else self.calls_at_once

    @property
    def batch_patience(self) -> float | None:
        """The seconds of silence after which the local sampler goes on without the slower episodes. None: never."""
        return None

    @property
    def shares(self) -> Mapping[str, float]:
        """Of each step's tasks, by tag. With none, the curriculum chooses among all tasks at once."""
        return {}

    def known_signals(self) -> frozenset[str] | None:
        return None if self.signals is None else self.signals.union(*(wrapper.signals for wrapper in self.wrappers))

    def known_turn_signals(self) -> frozenset[str] | None:
        added = (wrapper.turn_signals for wrapper in self.wrappers)
        return None if self.turn_signals is None else self.turn_signals.union({"malformed", "tool_error"}, *added)

    def paths(self) -> dict[str, str]:
        """The options that name files or folders on this machine, by their dotted keys."""
        return {key: value for key in sorted(self.path_options) if (value := getattr(self, key)) and is_local(value)}

    def fingerprint(self, *, of_tasks: bool) -> dict[str, Any]:
        """The options that decide the tasks, or else the episodes."""
        places = {key for key in self.path_options if is_local(getattr(self, key) or "")}
        options = self.model_dump(mode="json", exclude={"waive", *places, *(["wrappers"] if of_tasks else [])})
        known = self.task_options if of_tasks else None
        return {key: value for key, value in options.items() if not known or key in known}

    def presets(self) -> dict[str, dict[str, Any]]:
        """The params that suit it under each preset, from the `presets.yaml` in a built-in environment's folder."""
        modules = [kind.__module__ for kind in type(self).__mro__ if kind.__module__.startswith(f"{__name__}.")]
        files = [Path(__file__).parent / module.split(".")[2] / "presets.yaml" for module in modules]
        return next((read_yaml(file) for file in files if file.is_file()), {})

    def bare_world(self, assets: Path) -> World:
        """With no wrapper at all, for grading answers and verifying proposals."""
        return self._own_world(assets)

    def world(self, assets: Path) -> World:
        """Play through this: `start` and `teacher` know nothing of wrappers. The first wrapper is the innermost."""
        world = self._own_world(assets)
        for wrapper in self.wrappers:
            world = World(self, partial(wrapper.start, world), partial(wrapper.teacher, world))
        return world

    def _own_world(self, assets: Path) -> World:
        return World(self, lambda task: self.start(task, assets), lambda task, rng: self.teacher(task, assets, rng))


def build_environment(options: Mapping[str, Any], models: Models | None = None) -> Environment:
    if isinstance(name := options.get("name"), str) and ":" in name:
        from upturn.envs.classes import environment_for_class

        return environment_for_class(name, {key: value for key, value in options.items() if key != "name"}, models)
    try:
        return build_part(Environment, options, "env", models, name_key="name")  # type: ignore[type-abstract]
    except ModuleNotFoundError as error:
        raise InputError(f"env.name is {name}, which needs {error.name}; install upturn's extra [{name}]") from None
