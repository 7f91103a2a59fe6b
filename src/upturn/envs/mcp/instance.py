"""One episode with its own servers: call their tools, then reply with the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import from_json, to_json

from upturn.envs import Instance
from upturn.envs.forms import exact_form, loose_form
from upturn.envs.mcp.catalog import Catalog
from upturn.envs.mcp.checker import Checker, Outcome, judged
from upturn.envs.mcp.launcher import ServerFailure
from upturn.envs.mcp.reference import Call, Check, Reference, occurs_in
from upturn.envs.mcp.session import Session
from upturn.errors import suggestion
from upturn.hashing import digest
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, Observation, Tool, ToolCall, clipped

DONE = "Done."
MAX_ANSWER_CHARS = 200  # Of a made-up task. Nobody could be expected to repeat a longer one word for word.


@dataclass(frozen=True)
class Rules:
    instruction: str
    shown_chars: int
    checker: Checker | None
    probes: Sequence[Call] | None


class McpInstance(Instance):
    def __init__(self, task: Task, catalog: Catalog, rules: Rules, connect: Callable[[Sequence[str]], Session]) -> None:
        self.task, self.catalog, self.rules = task, catalog, rules
        self.reference = None if task.reference is None else Reference.read(task.reference)
        self.servers = task.input.get("servers") or list(catalog.servers)
        self.connect = partial(connect, self.servers)
        self.session: Session | None = None
        self.answer: str | None = None
        self.history: list[tuple[ToolCall, Observation]] = []
        self.held_at_first: list[bool] = []

    async def opening(self) -> list[Message]:
        self.session = self.connect()
        await self.session.open()
        await self._set_up(self.session)
        self.held_at_first = await self._checks()
        system = [{"role": "system", "content": self.rules.instruction}] if self.rules.instruction else []
        return [*system, {"role": "user", "content": self.task.question}]

    @property
    def tools(self) -> list[Tool]:
        catalog = self.catalog
        return [catalog.tools[name] for name in catalog.offered if catalog.listed[name].server in self.servers]

    def checked(self, call: ToolCall) -> dict[str, Any]:
        tool = next((tool for tool in self.tools if tool.name == call.name), None)
        return fitting(tool, call.arguments) if tool else super().checked(call)

    async def call(self, call: ToolCall) -> Observation:
        if call.is_speech:
            return await self.hear(call.text)
        text, failed = await self._read(call.name, self.checked(call))
        text = clipped(text, self.rules.shown_chars) or "(nothing)"
        said = f"Error: {text}" if failed and not text.startswith("Error") else text
        self.history.append((call, seen := Observation(said, signals={"tool_error": 1.0} if failed else {})))
        return seen

    async def hear(self, text: str) -> Observation:
        self.answer = text
        return Observation("", done=True)

    async def verdict(self) -> Verdict | None:
        if (reference := self.reference) is None:
            return None
        # What is right from the start earns nothing, and breaking it costs as much as a missing step.
        goals = list(zip(self.held_at_first, await self._checks(), strict=True))
        goals += [(False, reference.accepts(self.answer))] if reference.answer else []
        passed = all(now for _, now in goals) if goals else None
        gained, wanted = sum(now - before for before, now in goals), sum(not before for before, _ in goals)
        verdict = Verdict(bool(passed), {"partial": 1.0 if passed else max(gained, 0) / max(wanted, 1)})
        if self.rules.checker and self.session:
            played = (self.answer, [call for call, _ in self.history], self.session.folder)
            outcome = Outcome(self.task.question, reference.row, reference.answer, *played, passed, self._read)
            verdict = await judged(self.rules.checker, outcome)
        vote = loose_form(self.answer) if self.answer and reference.answer else None
        signals = {"answered": float(self.answer is not None), **verdict.signals}
        return replace(verdict, signals=signals, answer=verdict.answer or vote)

    async def as_reference(self) -> Any:
        worked = [(call, seen.text) for call, seen in self.history if not seen.signals]
        answer = self.answer or ""
        given = [self.task.question, *(exact_form(call.arguments) for call, _ in worked)]
        is_news = 0 < len(answer) <= MAX_ANSWER_CHARS and not occurs_in(answer, self.task.question)
        # An answer that was first written into a call and then echoed by the tool rests on nothing.
        first = next((n for n, (_, text) in enumerate(worked) if occurs_in(answer, text)), None)
        is_found = is_news and first is not None and not any(occurs_in(answer, text) for text in given[: first + 2])
        state = await self._changed_state([call for call, _ in worked]) if worked else []
        if state and loose_form(answer) in ("done", "ok"):
            is_found = False
        if not (is_found or state):
            return None
        calls = [Call(tool=call.name, arguments=call.arguments) for call, _ in worked]
        return Reference(answer=[answer] if is_found else [], state=state, calls=calls).stored()

    async def close(self) -> None:
        if self.session:
            await self.session.close()

    async def _read(self, tool: str, arguments: dict[str, Any], session: Session | None = None) -> tuple[str, bool]:
        session, listed = session or self.session, self.catalog.listed
        if session is None or tool not in listed or listed[tool].server not in self.servers:
            raise LookupError(f"this episode has no tool {tool}; {suggestion(tool, listed):.300}")
        return await session.call(listed[tool], arguments)

    async def _checks(self) -> list[bool]:
        checks = self.reference.state if self.reference else []
        calls = {digest(check.tool, check.arguments): check for check in checks}
        said = {key: await self._read(check.tool, check.arguments) for key, check in calls.items()}
        return [check.holds(*said[digest(check.tool, check.arguments)]) for check in checks]

    async def _set_up(self, session: Session) -> None:
        for call in self.task.input.get("setup", ()):
            text, failed = await self._read(call["tool"], call["arguments"], session)
            if failed:
                raise ServerFailure(f"the task's setup failed at {call['tool']}: {text:.200}")

    async def _changed_state(self, calls: list[ToolCall]) -> list[Check]:
        """All that the probes show now, if any of it is the calls' doing. What differs by itself is left out."""
        if not (probes := self._probes(calls)) or all(self.catalog.listed[call.name].read_only for call in calls):
            return []

        async def shown(session: Session | None) -> list[str]:
            return [exact_form((await self._read(probe.tool, probe.arguments, session))[0]) for probe in probes]

        now, untouched = await shown(self.session), []
        for _ in range(2):
            async with self.connect() as other:
                await self._set_up(other)
                untouched.append(await shown(other))
        steady = [(p, after, a) for p, after, a, b in zip(probes, now, *untouched, strict=True) if a == b]
        if all(after == before for _, after, before in steady):
            return []
        return [Check(tool=probe.tool, arguments=probe.arguments, equals=after) for probe, after, _ in steady]

    def _probes(self, calls: list[ToolCall]) -> list[Call]:
        """Each read-only tool, with no arguments or with those of the same names that a call has used."""
        here = {name: tool for name, tool in self.catalog.listed.items() if tool.server in self.servers}
        if self.rules.probes is not None:
            return [probe for probe in self.rules.probes if probe.tool in here]
        probes = {}
        for name, tool in here.items():
            for used in (call.arguments for call in calls if tool.read_only and not here[call.name].read_only):
                if all(key in used for key in tool.required):
                    arguments = {key: used[key] for key in tool.required}
                    probes[digest(name, arguments)] = Call(tool=name, arguments=arguments)
        return list(probes.values())


def fitting(tool: Tool, arguments: Any) -> dict[str, Any]:
    """The arguments, if they fit the tool and can be sent. A server would not answer a message that it cannot parse."""
    try:
        from_json(to_json([[[arguments]]]), allow_inf_nan=False)
    except (ValueError, RecursionError):
        raise BadCall(f"the arguments of {tool.name} are not valid JSON") from None
    try:
        return tool.check(arguments)
    except BadCall:
        raise
    except Exception:  # A schema that Python cannot apply, as with a JavaScript pattern, is left to the server.
        return dict(arguments)
