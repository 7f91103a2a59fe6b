"""One episode in progress: what an agent can do, and the record that this leaves."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from math import inf
from typing import Protocol, TypeVar

from upturn.engines.sampler import Request, Sample
from upturn.envs import World
from upturn.envs.instance import Partner
from upturn.hashing import digest, seed_of
from upturn.images import Image
from upturn.libraries import Moment
from upturn.records import AGENT, Episode, Ids, Message, Stop, Task, Turn, Verdict
from upturn.rollout.arena import Arena
from upturn.rollout.chat import Chat, Exchange
from upturn.rollout.stand import EnvironmentFailure, HostFailure, Log, Stand
from upturn.rollout.trail import Fork, Setting, Trail
from upturn.tools import Observation, Tool, ToolCall, refusal, speech
from upturn.wrappers import with_instruction

T = TypeVar("T")
Said = ToolCall | str
Example = Said | Callable[[ToolCall], Said]  # A function is given the call that the teacher would make next.


class Speaker(Protocol):
    """Whoever writes the replies: a model or a script."""

    @property
    def temperature(self) -> float: ...

    async def __call__(self, play: "Play", request: Request) -> Sample: ...


class Ended(Exception):
    """The episode ends before its agent has ended it."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


@dataclass(frozen=True)
class Cue:
    """The reply that is being asked for, for the speakers that need more than ids."""

    chat: Chat
    example: Example | None  # What a demonstration says here. None: the teacher's next call,
    preface: str = ""  # after this line.


class Play:
    def __init__(
        self,
        arena: Arena,
        task: Task,
        name: str,
        seed: int,
        speaker: Speaker,
        *,
        hint: str = "",
        turns: int | None = None,
        world: World | None = None,
        fork: Fork | None = None,
        snapshots: bool = False,
    ) -> None:
        """The `hint` is added to the system prompt, and `turns` is a limit below that of the arena."""
        self.arena, self.task, self.name, self.seed, self.speaker = arena, task, name, seed, speaker
        self.hint, self.limits, self._most_turns, self._snapshots = hint, arena.limits, turns, snapshots
        self.stand = Stand(world or arena.world, task, arena.lanes.calls, arena.limits.tool_seconds)
        self.log: Log = ()  # Set it to an earlier value to take calls back.
        self.trail = Trail()
        self.turns = self.trail.turns
        self.cue: Cue
        self._setting: Setting
        self._opening: tuple[Message, ...] = ()
        self._fork = fork  # Until it has parted.
        self._tokens_left: float = inf
        self.has_lost_its_host = False

    async def run(self, agent: Callable[["Play"], Awaitable[Stop]]) -> Episode:
        def record(stop: Stop, verdict: Verdict | None, error: str | None = None) -> Episode:
            schemas = tuple(tool.schema for tool in self.tools) if self.trail.setting else ()
            hint = "\n".join(filter(None, [self.hint, *self.trail.nudges.values()]))
            return Episode(self.name, self._opening, (*self.turns,), stop, verdict, error, schemas, hint=hint)

        lanes = self.arena.lanes
        try:
            async with lanes.passage() as passage, aclosing(self.stand):
                async with lanes.starting:
                    if self.arena.hosts:
                        await self.arena.hosts.available()
                    await self._open()
                await passage.to_running()
                self._opening = tuple((first := self.chat()).opening)
                self.stand.reminder = first.renderer.actions.reminder
                try:
                    stop = await agent(self)
                except Ended as ended:
                    stop = ended.stop
                await passage.to_grading()
                async with lanes.grading:
                    verdict = await self.stand.verdict(self.log)
        except EnvironmentFailure as error:
            self.has_lost_its_host = isinstance(error, HostFailure)
            return record(Stop.INFRASTRUCTURE_ERROR, None, str(error))
        return record(stop, verdict)

    @property
    def tools(self) -> list[Tool]:
        return self._setting.tools

    @property
    def partner(self) -> Partner | None:
        return self._setting.partner

    def chat(self, role: str = AGENT, *, instruction: str = "", tools: Sequence[Tool] | None = None) -> Chat:
        """A new context, which holds the environment's opening. It has the environment's tools unless told others."""
        brief = self.briefed(self._setting.brief, instruction)
        return Chat(role, self.arena.renderer, brief, self.tools if tools is None else tools)

    def show(self, chat: Chat, text: str, images: Sequence[Image]) -> None:
        """Tell it what another context has seen, within the limit on images."""
        chat.tell(text, images)
        chat.drop_images(self.limits)

    def briefed(self, brief: list[Message], instruction: str = "") -> list[Message]:
        """With what a library and an explorer add to the system prompt."""
        adviser, brief = self.arena.adviser, self.arena.shown_opening(brief)
        standing = adviser.standing(self._moment()) if adviser else ""
        added = "\n".join(filter(None, [standing, self.hint, instruction]))
        return with_instruction(brief, added) if added else brief

    def opened_with(self, opening: Sequence[Message], tools: list[Tool]) -> None:
        """For the record, where a program brings its own."""
        self._opening, self._setting = tuple(opening), replace(self._setting, tools=tools)

    async def step(self, chat: Chat) -> bool:
        """A reply, and what the environment makes of it. Returns whether the episode is over."""
        return await self.act(chat, await self.reply(chat))

    async def reply(self, chat: Chat, example: Example | None = None, *, preface: str = "") -> list[ToolCall]:
        """Sample and record a turn, and return the calls in it. One that is cut ends the episode."""
        calls = await self._turn(chat, example, preface, self.speaker)
        if self.turns[-1].sampled_ids[-1] not in chat.renderer.stop_ids:
            self.mark({"malformed": 1.0})
            raise Ended(Stop.TOKEN_LIMIT)
        return calls

    async def say(
        self, chat: Chat, example: Example | None, speaker: Speaker | None = None
    ) -> tuple[str, list[ToolCall]]:
        """A turn that is for the agent and not for the environment, such as a summary. It may be cut."""
        calls = await self._turn(chat, example, "", speaker or self.speaker)
        return (self.turns[-1].message.get("content") or "").strip(), calls

    async def put(self, chat: Chat, ids: Ids, *, given: bool) -> None:
        """A turn whose words are settled already."""
        await self._turn(chat, None, "", _Settled(Sample(ids, given=given)))

    async def act(self, chat: Chat, calls: Sequence[ToolCall]) -> bool:
        """Run the last turn's calls in order and record what came back. Returns whether the episode is over."""
        said = (self.turns[-1].message.get("content") or "").strip()
        if not calls and said and not chat.renderer.actions.is_broken_call(said):
            calls = [speech(said)]
        results: list[tuple[ToolCall | None, Observation]] = []
        for call in calls:
            seen = await self._asked(lambda: self.stand.call(self.log, call))  # noqa: B023
            self.log += ((call, seen),)
            results.append((None if call.is_speech else call, seen))
            if seen.done or seen.for_other:
                break
        self.answer(chat, results or [(None, refusal(chat.renderer.actions.reminder))])
        return bool(results) and results[-1][1].done

    def answer(self, chat: Chat, results: Sequence[tuple[ToolCall | None, Observation]]) -> None:
        """Record what came of the last turn. An agent calls it for tools of its own."""
        signals = dict(self.turns[-1].signals)
        for _, seen in results:
            signals |= {name: signals.get(name, 0.0) + value for name, value in seen.signals.items()}
        shown = tuple((call, self.arena.shown(seen)) for call, seen in results)
        chat.exchanges[-1] = replace(chat.exchanges[-1], results=shown)
        self._amend(observation=tuple(chat.last_shown), signals=signals)
        chat.drop_images(self.limits)

    def withdraw(self, chat: Chat, log: Log, text: str = "") -> None:
        """Take the environment back to `log`. The chat's last reply is told `text`, and not what came of it."""
        self.log, chat.exchanges[-1] = log, chat.exchanges[-1].saying(text)
        self._amend(observation=tuple(chat.last_shown))

    def mark(self, signals: Mapping[str, float], spans: Mapping[str, tuple[int, int]] | None = None) -> None:
        """Add to the record of the last turn."""
        last = self.turns[-1]
        self._amend(spans={**last.spans, **(spans or {})}, signals={**last.signals, **signals})

    async def succeeded(self) -> bool:
        """So far. It rests on the reference, so it is for signals, and must not decide what any role sees."""
        verdict = await self._asked(lambda: self.stand.verdict(self.log))
        return bool(verdict and verdict.success)

    async def hand_over(self) -> None:
        """Before the first turn: the partner's moves will come from this agent."""
        await self._asked(self.stand.hand_over)
        self.stand.is_handed_over = True  # For the instances that it opens later, as a fork's does.

    async def _open(self) -> None:
        async def setting() -> Setting:
            instance = self.stand.instance
            assert instance
            return Setting(brief, instance.tools, instance.budget, instance.partner)

        if self._fork and self._fork.trail.setting:
            self._setting = self._fork.trail.setting
        else:
            brief = await self.stand.open()
            self._setting = await self.stand.guarded(setting)
        self.trail.setting, budget = self._setting, self._setting.budget
        turns = min(self.limits.max_turns, budget.turns or inf, self._most_turns or inf)
        self.limits, self._tokens_left = self.limits.model_copy(update={"max_turns": turns}), budget.tokens or inf

    async def _turn(self, chat: Chat, example: Example | None, preface: str, speaker: Speaker) -> list[ToolCall]:
        await self._prepare(chat)
        advice = self.arena.adviser.timely(self._moment(chat.role)) if self.arena.adviser else ""
        self.cue = Cue(chat.told(advice) if advice else chat, example, preface)
        prompt = self.cue.chat.prompt
        if self._fork and len(self.turns) < self._fork.turn:  # The trunk may have had other advice.
            prompt = self._fork.trail.turns[len(self.turns)].prompt_ids
        lead: Ids = ()
        while True:  # A reply that is broken off and taken up again is several turns.
            if self._fork and len(self.turns) < self._fork.turn:
                self.turns.append(turn := self._fork.trail.turns[len(self.turns)])
                lead = turn.prompt_ids[len(prompt) :] + turn.sampled_ids
            else:
                lead = await self._draw(chat, prompt, lead, speaker)
            self._tokens_left -= len(self.turns[-1].sampled_ids)
            if not self.turns[-1].signals.get("broken_off"):
                break
        message, calls = chat.renderer.read(lead, prompt)
        chat.exchanges.append(Exchange(chat.renderer, lead, message))
        return calls

    async def _prepare(self, chat: Chat) -> None:
        number = len(self.turns)
        if fork := self._fork:
            nudges = [fork.trail.nudges.get(number), fork.nudge if number >= fork.turn else ""]
            if nudge := "\n".join(filter(None, nudges)):
                chat.tell(self.trail.nudges.setdefault(number, nudge))
            if snapshot := fork.trail.snapshots.get(number):
                self.trail.snapshots[number] = snapshot
            if number >= fork.turn:
                self._fork = None
                if snapshot:
                    await self.stand.resume(self.log, snapshot)
        elif self._snapshots and (snapshot := await self.stand.snapshot(self.log)):
            self.trail.snapshots[number] = snapshot

    async def _draw(self, chat: Chat, prompt: Ids, lead: Ids, speaker: Speaker) -> Ids:
        """Record a turn that continues `lead`, and return the reply so far."""
        limits, number, self._fork = self.limits, len(self.turns), None
        room = min(limits.max_reply_tokens, limits.max_tokens - len(prompt)) - len(lead)
        if (room := int(min(room, self._tokens_left))) < 1:
            raise Ended(Stop.TOKEN_LIMIT)
        seed = seed_of(self.seed, number)
        sample = await speaker(self, Request(prompt + lead, seed, room, speaker.temperature, chat.renderer.stop_ids))
        self.turns.append(
            Turn(
                id=f"{self.name}/{number}",
                parent=self.turns[-1].id if self.turns else None,
                role=chat.role,
                policy_version=sample.policy_version,
                prompt_ids=prompt + lead,
                sampled_ids=sample.ids,
                logprobs=sample.logprobs,
                temperature=1.0 if sample.logprobs is None else speaker.temperature,
                seed=seed,
                message=chat.renderer.read(lead + sample.ids, prompt)[0],
                signals={"malformed": 0.0, **sample.signals, **({} if sample.then is None else {"broken_off": 1.0})},
                state_key=digest(chat.last_shown),
                model=sample.model,
                given=sample.given,
            )
        )
        return lead + sample.ids + (sample.then or ())

    async def _asked(self, question: Callable[[], Awaitable[T]]) -> T:
        answers = self.trail.answers
        recorded = self._fork.trail.answers if self._fork else []
        answer: T = recorded[len(answers)] if len(answers) < len(recorded) else await question()
        answers.append(answer)
        return answer

    def _amend(self, **changes: object) -> None:
        if not self._fork:  # Shared turns are whole already.
            self.turns[-1] = replace(self.turns[-1], **changes)  # type: ignore[arg-type]

    def _moment(self, role: str = AGENT) -> Moment:
        return Moment(self.task, self.turns, self.name, self.arena.purpose == "training", role)


@dataclass(frozen=True)
class _Settled:
    sample: Sample
    temperature: float = 1.0

    async def __call__(self, play: Play, request: Request) -> Sample:
        if len(request.prompt) + len(self.sample.ids) > play.limits.max_tokens:
            raise Ended(Stop.TOKEN_LIMIT)
        return self.sample
