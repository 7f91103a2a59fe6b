"""What training takes for granted of an environment, tested by playing a few of its tasks."""

import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from upturn.envs.attempt import Attempt, History
from upturn.envs.world import World
from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.records import Task
from upturn.tools import SECONDS, Observation, Tool, ToolCall, speech

BLANKS: dict[str, Any] = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


class Breach(Exception):
    def __init__(self, rule: str, finding: str) -> None:
        super().__init__(finding)
        self.rule = rule


async def check_contract(world: World, tasks: Sequence[Task]) -> None:
    """Raises an `InputError` that names the rule and the task. The calls are the teacher's, or else blank ones."""
    for task in tasks:
        try:
            await _check(world, task)
        except Breach as breach:
            raise InputError(
                f"env breaks the rule of {breach.rule} on the task {task.question!r:.80}: {breach}. "
                f"If that cannot be helped, add {breach.rule} to env.waive"
            ) from None


async def passes_by_doing_nothing(world: World, task: Task) -> bool:
    """With no call at all, with a word and no deed, or with calls whose arguments are blank."""
    calls: list[ToolCall] | None = None
    while calls is None or calls:
        async with Attempt(world, task) as idle:
            if calls is None:
                calls = [speech("Done."), *map(blank_call, idle.instance.tools)]
                if await idle.succeeded():
                    return True
            while calls and not idle.done:
                try:
                    await idle.call(call := calls.pop(0))
                    if await idle.succeeded():
                        return True
                except Exception as error:  # That is no pass, but the user should know.
                    deed = f"a call of {call.name} with blank arguments" if call.name else f"the reply {call.text!r}"
                    warn_once(
                        f"env raises {type(error).__name__} after {deed}. Such an episode is left unscored, so "
                        "training does not discourage it; raise BadCall in a tool, and let the verdict fail"
                    )
                    break
    return False


def failure_on(task: Task, error: Exception) -> InputError:
    """With the last line of the user's own code that led to it, if there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(Path.cwd())]
    last = ([frame for frame in own if "site-packages" not in frame.filename] or frames)[-1]
    place = f"{Path(last.filename).name}, line {last.lineno}"
    return InputError(f"env fails on the task {task.question!r:.80}: {type(error).__name__}: {error} ({place})")


def blank_call(tool: Tool) -> ToolCall:
    properties = tool.parameters.get("properties", {})
    required = {name: properties.get(name, {}) for name in tool.parameters.get("required", ())}
    return ToolCall(
        tool.name,
        {name: spec.get("enum", [BLANKS.get(str(spec.get("type")), "")])[0] for name, spec in required.items()},
    )


async def _check(world: World, task: Task) -> None:
    async with Attempt(world, task) as bystander, Attempt(world, task) as first:
        untouched = await bystander.instance.verdict()
        if world.environment.has_teacher:
            await first.follow(world.teacher(task, Random(0)))
        if not first.history:
            with suppress(Exception):  # A tool may well break on blanks. The calls before it still tell.
                await first.replay(map(blank_call, first.instance.tools))
        calls, ending = first.calls, await first.instance.verdict()
        disturbed = await bystander.instance.verdict() != untouched

        async def same_course(attempt: Attempt, rule: str, how: str) -> None:
            await attempt.replay(calls[len(attempt.history) :])
            if difference := _difference(first.history, attempt.history):
                raise Breach(rule, f"{how}, {difference}")
            if (verdict := await attempt.instance.verdict()) != ending:
                raise Breach(rule, f"{how}, the verdict is {verdict} and not {ending}")

        async def reset() -> None:
            async with Attempt(world, task) as later:
                if (later.opening, later.instance.tools) != (first.opening, first.instance.tools):
                    raise Breach("reset", "a later episode opens with other messages or tools")
                if await later.instance.verdict() != untouched:
                    raise Breach("reset", "a later episode starts with what an earlier one did")

        async def isolation() -> None:
            if disturbed:
                raise Breach("isolation", "the calls of one episode changed the verdict of another")
            await same_course(bystander, "isolation", "beside another episode that has made the same calls")

        async def determinism() -> None:
            async with Attempt(world, task) as later:
                await same_course(later, "determinism", "when the same calls are made again")

        async def forking() -> None:
            async with Attempt(world, task) as trunk:
                await trunk.replay(calls[: len(calls) // 2])
                async with await trunk.fork() as branch:
                    await same_course(branch, "forking", "in a fork")
                await same_course(trunk, "forking", "after a fork has been played")

        # Replay rests on reset and determinism, and so do the later rules' comparisons.
        rules: list[Callable[[], Awaitable[None]]] = [reset, determinism, isolation, forking]
        waived = world.environment.waive
        for rule in rules[:1] if "determinism" in waived else rules:
            if rule.__name__ not in waived:
                await rule()
        if disturbed and "isolation" not in waived:
            await isolation()


def _untimed(seen: Observation) -> Observation:
    return replace(seen, signals={name: value for name, value in seen.signals.items() if name != SECONDS})


def _difference(expected: History, found: History) -> str:
    for number, ((call, wanted), (_, seen)) in enumerate(zip(expected, found, strict=False), 1):
        if _untimed(wanted) != _untimed(seen):
            if seen.images != wanted.images:
                return f"call {number} ({call.name or 'speech'}) gives other images"
            return f"call {number} ({call.name or 'speech'}) gives {seen.text!r:.80} and not {wanted.text!r:.80}"
    return ""
