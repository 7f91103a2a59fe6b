"""A class written for the `environment_factory` of TRL's `GRPOTrainer`, played by TRL's rules."""

import asyncio
import inspect
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt, PrivateAttr

from upturn.envs import Instance, Teacher
from upturn.envs.foreign import ForeignEnvironment, Start, typed_rows
from upturn.envs.problems import Problem, SourceOptions
from upturn.errors import InputError, suggestion
from upturn.hashing import seed_of
from upturn.parts import import_member
from upturn.records import Message, Task, Verdict
from upturn.store.formats.sheets import bare_name
from upturn.store.sources import Row
from upturn.tasks import TaskSet
from upturn.threads import run_detached
from upturn.tools import Observation, Tool, ToolCall, describe, speech

NOT_TOOLS = ("reset", "get_reward")
FIELDS = {"question": ("prompt", "problem", "instruction", "task", "query"), "environment": ()}
NO_PROMPT = [{"role": "user", "content": ""}]


def is_trl_factory(found: object) -> bool:
    """A class with `reset`, a function that makes such objects, or a map of names to either."""
    if isinstance(found, dict):
        return bool(found) and all(not isinstance(each, dict) and is_trl_factory(each) for each in found.values())
    return inspect.isfunction(getattr(found, "reset", None)) if inspect.isclass(found) else callable(found)


class TrlEnvironment(ForeignEnvironment):
    task_options: ClassVar[frozenset[str] | None] = frozenset({*SourceOptions.model_fields, "count", "options"})

    options: dict[str, Any] = Field({}, description="keyword arguments of the class")
    reward_funcs: list[str] = Field([], description="as module:function; they are added to get_reward")
    concurrent_calls: PositiveInt = Field(1, description="over all episodes; more needs thread-safe, seeded code")

    _name: str = PrivateAttr()
    _tools: dict[type, list[Tool]] = PrivateAttr(default_factory=dict)

    def of(self, name: str) -> "TrlEnvironment":
        self._name = name
        return self

    def tasks(self, assets: Path) -> TaskSet:
        self.check()
        label, found = self._name.partition(":")[2], import_member(self._name, "env.name")
        made = [self._probed({"environment": key}) for key in (found if isinstance(found, dict) else [None])]
        if not self.source:
            if isinstance(found, dict):
                raise InputError(f"{self._name} is a map, so env.source must be a table with a column `environment`")
            return self.from_starts(label, [("", {"prompt": NO_PROMPT}, None)] * self.count, assets)
        named = {name: () for each in made for name in _named_parameters(each.reset) if name != "prompt"}
        files = self.read_rows(named | FIELDS)
        rows = [row for rows in files.values() for row in rows]
        starts = [_start(row, cells, found) for row, cells in zip(rows, typed_rows(files), strict=True)]
        return self.from_rows(label, files, starts, assets)

    def look(self, problems: Sequence[Problem], assets: Path) -> list[str]:
        made: dict[str, Any] = {}  # As TRL does: made once, and reset often.
        said = []
        for problem in problems:
            row, seed = problem.input["row"], problem.input["seed"]
            try:
                if (key := str(row.get("environment"))) not in made:
                    made[key] = self.make(row)
                said.append(self.reset(made[key], row, seed))
            except Exception as error:
                hint = "" if self.source else "; if it needs a data set's columns, set env.source"
                raise InputError(f"{self._name}: reset fails with {type(error).__name__}: {error}{hint}") from error
        return said

    def joined(self, question: str, seen: str) -> str:
        return question + seen

    def start(self, task: Task, assets: Path) -> Instance:
        return TrlInstance(self, task)

    def teacher(self, task: Task, assets: Path, rng: random.Random) -> Teacher:
        yield from super().teacher(task, assets, rng)
        yield speech("Done.")

    def answer(self, task: Task, text: str) -> ToolCall:
        return speech(text)

    def check(self) -> None:
        super().check()
        for name in self.reward_funcs:
            if not callable(import_member(name, "env.reward_funcs")):
                raise InputError(f"env.reward_funcs has {name}, which should be a function")

    def modules(self) -> list[str]:
        return [*super().modules(), *(name.partition(":")[0] for name in (self._name, *self.reward_funcs))]

    @property
    def calls_at_once(self) -> int:
        return self.concurrent_calls

    def make(self, row: Mapping[str, Any]) -> Any:
        found = import_member(self._name, "env.name")
        factory = found[row.get("environment") or next(iter(found))] if isinstance(found, dict) else found
        return factory(**deepcopy(self.options))

    def reset(self, made: Any, row: Mapping[str, Any], seed: int) -> str:
        routes = isinstance(import_member(self._name, "env.name"), dict)
        columns = {name: value for name, value in row.items() if not (routes and name == "environment")}
        with _seeded(seed):
            said = made.reset(**_taken_by(made.reset, deepcopy(columns)))
        return "" if said is None else _text_of(said)

    def tools_of(self, made: Any) -> list[Tool]:
        """Its public methods, described as TRL describes them."""
        from transformers.utils import get_json_schema

        if type(made) not in self._tools:
            tools = []
            for name, _ in inspect.getmembers(type(made), inspect.isfunction):
                if not name.startswith("_") and name not in NOT_TOOLS:
                    try:
                        written, model = get_json_schema(method := getattr(made, name))["function"], describe(method)
                    except Exception as error:
                        raise InputError(f"{self._name}: its public method {name} is no tool: {error}") from None
                    tools.append(Tool(name, written["description"], written["parameters"], model.model))
            self._tools[type(made)] = tools
        return self._tools[type(made)]

    def _probed(self, row: Mapping[str, Any]) -> Any:
        try:
            made = self.make(row)
        except Exception as error:
            raise InputError(f"{self._name}: calling it fails with {type(error).__name__}: {error}") from error
        if not callable(getattr(made, "reset", None)) or inspect.iscoroutinefunction(made.reset):
            raise InputError(f"{self._name}: what it makes should have a method `reset`, which is not async")
        if not hasattr(made, "get_reward") and not self.reward_funcs:
            raise InputError(f"{self._name} has no `get_reward`, so env.reward_funcs must name your reward functions")
        self.tools_of(made)
        return made


class TrlInstance(Instance):
    def __init__(self, environment: TrlEnvironment, task: Task) -> None:
        self.environment, self.task = environment, task
        self.row, self.seed = task.input.get("row", {}), task.input.get("seed", 0)
        self.prompt: list[Message] = []
        self.completion: list[Message] = []
        self.made: Any = None
        self._thread = _OwnThread()

    async def opening(self) -> list[Message]:
        self.made = await self._run(partial(self.environment.make, self.row))
        seen = await self._thread.run(partial(self.environment.reset, self.made, self.row, self.seed))
        earlier = self.row.get("prompt", NO_PROMPT)[:-1]
        self.prompt = [*earlier, {"role": "user", "content": self.environment.request(self.task, seen)}]
        return deepcopy(self.prompt)

    @property
    def tools(self) -> list[Tool]:
        return self.environment.tools_of(self.made)

    async def call(self, call: ToolCall) -> Observation:
        if call.is_speech:
            self.completion.append({"role": "assistant", "content": call.text})
            return Observation("", done=True)
        arguments = deepcopy(self.checked(call))
        method = partial(getattr(self.made, call.name), **arguments)
        try:
            seen = Observation(_text_of(await self._run(method)))
        except Exception as error:  # Such classes raise to tell the policy of its mistake, or that the game is over.
            seen = Observation(str({"error": str(error)}), signals={"tool_error": 1.0})
        function = {"name": call.name, "arguments": call.arguments}
        self.completion += [
            {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": function}]},
            {"role": "tool", "name": call.name, "content": seen.text},
        ]
        return seen

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        rewards = [await self._run(self.made.get_reward)] if hasattr(self.made, "get_reward") else []
        for name in self.environment.reward_funcs:
            function = import_member(name, "env.reward_funcs")
            batch = await self._run(partial(function, **_taken_by(function, self._batch_of_one())))
            try:
                (reward,) = batch
            except (TypeError, ValueError):
                raise TypeError(f"{name} should return one reward for each completion, not {batch!r:.60}") from None
            rewards.append(reward)
        given = [float(reward) for reward in rewards if reward is not None]
        return self.environment.verdict_on(sum(given)) if given else None

    async def close(self) -> None:
        await self._thread.close()
        self.made = None

    def _batch_of_one(self) -> dict[str, Any]:
        completion = self.completion or [{"role": "assistant", "content": ""}]
        played = {"prompts": self.prompt, "completions": completion}
        columns = {name: value for name, value in self.row.items() if name != "prompt"}
        batch = {name: [value] for name, value in deepcopy(columns | played).items()}
        return batch | {"environments": [self.made], "log_extra": _unlogged, "log_metric": _unlogged}

    async def _run(self, function: Callable[[], Any]) -> Any:
        with _seeded(seed_of(self.seed, len(self.completion))):
            result = await self._thread.run(function)
            return await result if inspect.isawaitable(result) else result


class _OwnThread:
    """TRL calls an object from one thread, on which a SQLite connection or a browser insists."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._serving: asyncio.Task[None] | None = None
        self._last: Future[Any] | None = None

    async def run(self, function: Callable[[], Any]) -> Any:
        self._serving = self._serving or asyncio.create_task(run_detached(self._serve))
        self._last = result = Future[Any]()
        result.set_running_or_notify_cancel()
        self._jobs.put((function, result))
        return await asyncio.wrap_future(result)

    async def close(self) -> None:
        self._jobs.put(None)
        if self._serving:
            if self._last and not self._last.done():
                self._serving.cancel()
            await asyncio.wait([self._serving])

    def _serve(self) -> None:
        while job := self._jobs.get():
            function, result = job
            try:
                result.set_result(function())
            except BaseException as error:
                # asyncio cannot pass StopIteration on, and would leave the caller waiting.
                is_plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
                result.set_exception(error if is_plain else RuntimeError(f"it raised {error!r}"))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Such classes draw from the global generators, and the episodes of a group must meet the same problem."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _start(row: Row, cells: dict[str, Any], found: object) -> Start:
    if isinstance(found, dict):
        key = cells["environment"] = str(cells.get("environment"))  # A name such as 2 may have been read as a number.
        if key not in found:
            raise InputError(f"{row.where}: there is no environment {key:.40}; {suggestion(key, found)}")
    prompt = cells.get("prompt")
    if not (prompt and isinstance(prompt, list)):  # TRL wants messages. A table more often has text.
        prompt = cells["prompt"] = [{"role": "user", "content": row.text("prompt" if prompt else "question")}]
    if not all(isinstance(m, dict) and {"role", "content"} <= m.keys() for m in prompt) or prompt[-1]["role"] != "user":
        raise InputError(f"{row.where}: prompt should be text, or messages of which the last is the user's")
    return _text_of(prompt[-1]["content"] or ""), cells, None


def _named_parameters(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _taken_by(function: Callable[..., Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """Columns are read in lower case, so each gets the spelling of its parameter."""
    own = {bare_name(name): name for name in _named_parameters(function)}
    takes_all = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())
    spelt = {own.get(bare_name(name), name): value for name, value in columns.items()}
    return {name: value for name, value in spelt.items() if takes_all or name in own.values()}


def _text_of(result: object) -> str:
    """Of a list of content blocks, the policy gets the text."""
    if isinstance(result, list) and result and all(isinstance(part, dict) and "type" in part for part in result):
        return "".join(str(part.get("text") or f"({part['type']})") for part in result)
    return str(result)


def _unlogged(*_: object, **__: object) -> None:
    """In place of TRL's hooks for its own logs."""
