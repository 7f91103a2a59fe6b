from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from upturn.errors import InputError
from upturn.records import AGENT, Stop
from upturn.rollout.agents import Agent
from upturn.rollout.agents._attempts import until_final
from upturn.rollout.words import EXAMPLE_CHARS, said_in
from upturn.tools import BadCall, Observation, ToolCall, describe, refusal

if TYPE_CHECKING:
    from upturn.rollout.play import Play

HELPER = "helper"


def delegate(job: str) -> None:
    """Have a helper do a part of the task."""


DELEGATE = describe(delegate)


class Delegating(Agent):
    """The agent can hand jobs to helpers, which have contexts of their own (WideSeek-R1).

    A helper's final call is taken back, and is its report.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({"helpers"})

    helpers: PositiveInt = 4  # In one episode. Each has all of an episode's turns.
    cache: bool = False  # Helpers see the finished jobs' reports, and none is done twice (BFS-Prover-V2).

    async def __call__(self, play: "Play") -> Stop:
        if any(tool.name == DELEGATE.name for tool in play.tools):
            raise InputError(f"rl.agent adds the tool {DELEGATE.name}, which the environment has already")
        chat, left = play.chat(tools=[*play.tools, DELEGATE]), self.helpers
        done: dict[str, str] = {}
        for number in range(play.limits.max_turns):
            example = None if number else ToolCall(DELEGATE.name, {"job": play.task.question[:EXAMPLE_CHARS]})
            calls = await play.reply(chat, example)
            if not any(call.name == DELEGATE.name for call in calls):
                if await play.act(chat, calls):
                    return Stop.DONE
                continue
            jobs = [(call, _job_in(call, place < left)) for place, call in enumerate(calls)]
            begun = Observation("", signals={"helpers": 1.0})
            play.answer(chat, [(call, begun if isinstance(job, str) else job) for call, job in jobs])
            for job in (job for _, job in jobs if isinstance(job, str)):
                left -= 1
                report = done.get(job) or await _report(play, job, done)
                done |= {job: report} if report and self.cache else {}
                chat.tell(f"Helper: {report or 'I did not finish.'}")
        return Stop.TURN_LIMIT

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({AGENT, HELPER})


def _job_in(call: ToolCall, has_helper: bool) -> str | Observation:
    if call.name != DELEGATE.name or not has_helper:
        return refusal("a reply that delegates can do nothing else" if has_helper else "no helper is left")
    try:
        return str(DELEGATE.check(call.arguments)["job"])
    except BadCall as fault:
        return refusal(str(fault))


async def _report(play: "Play", job: str, done: dict[str, str]) -> str | None:
    known = "".join(f"Done: {other}\n{report}\n" for other, report in done.items())
    (chat := play.chat(HELPER)).tell(f"{known}Your part: {job}")
    if (before := await until_final(play, chat, play.limits.max_turns)) is None:
        return None
    play.withdraw(chat, before)
    return said_in(play.turns[-1])
