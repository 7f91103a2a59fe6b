"""One conversation: plain replies go to the user, calls go to the desk, and the final state decides."""

import json
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from upturn.envs import Instance
from upturn.envs.instance import Partner
from upturn.envs.service.assertions import share_met
from upturn.envs.service.desk import Desk
from upturn.envs.service.goals import Goal, lookup_key, plain
from upturn.envs.service.users import STOP, ModelUser, Reply, ScriptedUser
from upturn.hashing import digest
from upturn.models import ChatModel
from upturn.records import Message, Task, Verdict
from upturn.threads import run_detached
from upturn.tools import BadCall, Observation, Tool, ToolCall, speech

DISCOUNT = 0.8  # Of the user's rewards, turn by turn, as in UserRL.
# A failure's partial credit is at most their sum, which is less than a success's.
FINDING_WEIGHT, DOING_WEIGHT = 0.3, 0.6


@dataclass(frozen=True)
class WrittenAnswer(ToolCall):
    """Several calls at once, for `upturn grade`. A policy's calls are never of this class."""

    @classmethod
    def read(cls, text: str) -> "WrittenAnswer":
        """A JSON list of `{"tool", "arguments"}` and `{"say"}`. Any other text is what the agent says."""
        try:
            steps = json.loads(text)
            calls = [
                speech(step["say"]) if "say" in step else ToolCall(str(step["tool"]) or "?", step.get("arguments", {}))
                for step in ([steps] if isinstance(steps, dict) else steps)
            ]
        except (ValueError, LookupError, TypeError, RecursionError):
            calls = []
        return cls("answer", calls or [speech(text)])


@dataclass(frozen=True)
class Step:
    call: ToolCall
    seen: Observation
    topics: frozenset[str] = frozenset()


class Conversation(Instance):
    def __init__(self, task: Task, desk: Desk, *, user: ChatModel | None, judge: ChatModel | None) -> None:
        self.desk, self.judge, self.is_judged = desk, judge, task.reference is not None
        self.goal = Goal.model_validate(task.reference or {})
        plays = user if self.is_judged else None  # Nobody speaks for one who asks a question of their own.
        self.user = ModelUser(task.question, self.goal, plays) if plays else ScriptedUser(task.question, self.goal)
        self.request = ""
        self.steps: tuple[Step, ...] = ()
        self.is_handed_over = False
        self.awaited: tuple[str, Reply] | None = None  # What a partner must answer, and what the script would.

    async def opening(self) -> list[Message]:
        self.request = await self.user.opening()
        first = "\n".join(filter(None, [self.desk.preface(), self.request]))
        return [{"role": "system", "content": self.desk.instruction}, {"role": "user", "content": first}]

    @property
    def tools(self) -> list[Tool]:
        return list(self.desk.tools.values())

    async def call(self, call: ToolCall) -> Observation:
        if isinstance(call, WrittenAnswer):
            return await self._take(call)
        if call.is_speech:
            return await self.hear(call.text)
        if self.awaited:
            raise BadCall("a customer has no tools")
        seen = await run_detached(lambda: self.desk.run(call)) if self.desk.blocks else self.desk.run(call)
        return self._record(Step(call, seen))

    async def hear(self, text: str) -> Observation:
        if not self.is_handed_over:
            return self._replied(text, await self.user.reply(text))
        if not self.awaited:
            self.awaited = text, (scripted := await self.user.fork().reply(text))
            return Observation("", for_other=text, example=scripted.text + f" {STOP}" * scripted.leaves)
        (heard, scripted), self.awaited = self.awaited, None
        seen = self._replied(heard, reply := self.user.saying(text, heard))
        faithful = (reply.topics, reply.leaves) == (scripted.topics, scripted.leaves)
        return Observation("", seen.done, {**seen.signals, "faithful": float(faithful)}, for_other=seen.text)

    @property
    def partner(self) -> Partner | None:
        if isinstance(self.user, ModelUser):
            return None
        part = f"You are a customer. End with {STOP} once you are served.\n{self.user.part}"
        return Partner([{"role": "system", "content": part}, {"role": "user", "content": ""}], is_scripted=True)

    async def hand_over(self) -> None:
        self.is_handed_over = True

    def _replied(self, text: str, reply: Reply) -> Observation:
        seen = Observation(reply.text, done=reply.leaves or not self.is_judged)
        return self._record(Step(speech(text), seen, reply.topics))

    async def verdict(self) -> Verdict | None:
        if not self.is_judged:
            return None
        changes, said = self.desk.state.changes(), self._said
        signals = {"state": float(changes == self.goal.changes), "stated": float(self.goal.is_stated(said))}
        success = all(signals.values())
        if success and (judge := self.judge) and self.goal.assertions:
            signals["assertions"] = await run_detached(lambda: share_met(judge, self.goal.assertions, self._transcript))
            success = signals["assertions"] == 1
        found, wanted, tries = self._inquiries()
        near = FINDING_WEIGHT * found / max(wanted, 1) + DOING_WEIGHT * self.goal.likeness(changes, said)
        rewards = (step.seen.signals.get("user_reward", 0.0) for step in self.steps)
        signals |= {
            "partial": 1.0 if success else near,
            "relevant": 2 * found / (wanted + max(tries, found)) if found else 0.0,
            "user_return": sum((reward * DISCOUNT**turn for turn, reward in enumerate(rewards)), 0.0),
        }
        answer = digest(changes) if changes else plain(said[-1]) if said else None
        return Verdict(success, signals, answer)

    async def snapshot(self) -> "Conversation":
        other = copy(self)
        other.desk, other.user = self.desk.fork(), self.user.fork()
        return other

    async def as_reference(self) -> Any:
        if not (changes := self.desk.state.changes()) or self.desk.needs_expert:
            return None
        done = [step.call for step in self.steps if not step.call.is_speech and "tool_error" not in step.seen.signals]
        return Goal(changes=changes, actions=[(call.name, call.arguments) for call in done]).reference()

    async def _take(self, answer: WrittenAnswer) -> Observation:
        """The user has no part in it, so only a tool can end it early."""
        for call in answer.arguments:
            with suppress(BadCall):
                if (self._record(Step(call, Observation(""))) if call.is_speech else await self.call(call)).done:
                    break
        return Observation("", done=True)

    def _record(self, step: Step) -> Observation:
        """The user gives 1 for a question that draws out a needed fact, and 1 for ending with the work done."""
        self.steps += (step,)
        if not (step.call.is_speech or step.seen.done):
            return step.seen
        served = step.seen.done and self.desk.state.changes() == self.goal.changes and self.goal.is_stated(self._said)
        pleased = served or any(fact.needed and fact.topic in step.topics for fact in self.goal.facts)
        seen = replace(step.seen, signals={**step.seen.signals, "user_reward": float(pleased)})
        self.steps = (*self.steps[:-1], replace(step, seen=seen))
        return seen

    def _inquiries(self) -> tuple[int, int, int]:
        """Of questions and lookups: how many of the reference's were made, how many it has, how many were made."""
        wanted = {lookup_key(call) for call in self.goal.calls() if self.desk.is_lookup(call.name)}
        wanted |= {fact.topic for fact in self.goal.facts if fact.needed}
        lookups = [lookup_key(step.call) for step in self.steps if self.desk.is_lookup(step.call.name)]
        questions = sum(step.call.is_speech and not step.seen.done for step in self.steps)
        return len(wanted & {*lookups, *self.user.told}), len(wanted), len(lookups) + questions

    @property
    def _said(self) -> list[str]:
        return [step.call.text for step in self.steps if step.call.is_speech]

    @property
    def _transcript(self) -> list[Message]:
        messages: list[Message] = [{"role": "user", "content": self.request}]
        for step in self.steps:
            call, role = step.call, "user" if step.call.is_speech else "tool"
            did = {"content": call.text} if call.is_speech else {"tool": call.name, "arguments": call.arguments}
            messages += [{"role": "agent", **did}, {"role": role, "content": step.seen.text}]
        return messages
