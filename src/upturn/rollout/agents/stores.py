from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from upturn.images import Image
from upturn.libraries import closest
from upturn.records import AGENT, Stop
from upturn.rollout.agents import Agent
from upturn.rollout.words import EXAMPLE_CHARS, seen_in, shown_in
from upturn.tools import BadCall, ToolCall, tool, tools_of

if TYPE_CHECKING:
    from upturn.rollout.play import Play

KEEPER = "keeper"
INSTRUCTION = "You keep the memory. Store what will be needed of the new text."


class Memory:
    def __init__(self) -> None:
        self.summary = ""
        self.events: list[str] = []
        self.facts: dict[str, str] = {}

    @tool
    def core(self, text: str) -> None:
        """Replace the summary, which is always in view."""
        self.summary = text

    @tool
    def event(self, text: str) -> None:
        """Add what happened."""
        self.events.append(text)

    @tool
    def fact(self, name: str, value: str) -> None:
        """Set a fact, or correct it."""
        self.facts[name] = value

    def edit(self, call: ToolCall) -> bool:
        """Returns whether the call was a good one."""
        try:
            arguments = tools_of(Memory)[call.name].check(call.arguments)
        except (BadCall, KeyError):
            return False
        getattr(self, call.name)(**arguments)
        return True

    def about(self, text: str, count: int) -> str:
        entries = [*self.events, *(f"{name}: {value}" for name, value in self.facts.items())]
        found = sorted(closest(text, entries, count))
        return "\n".join(filter(None, ["Memory:", self.summary, *(entries[place] for place in found)]))


class Stores(Agent):
    """A keeper files each result in three stores, and the agent sees only the newest and what they hold (Mem-alpha)."""

    turn_signals: ClassVar[frozenset[str]] = frozenset({"edits"})

    recalled: PositiveInt = 4  # Entries in view: those that share most words with the newest result.

    async def __call__(self, play: "Play") -> Stop:
        memory, newest, images = Memory(), "", tuple[Image, ...]()
        for _ in range(play.limits.max_turns):
            known = "\n".join([memory.about(newest, self.recalled), "New:", newest]) if newest or images else ""
            play.show(chat := play.chat(), known, images)
            if await play.step(chat):
                return Stop.DONE
            last = play.turns[-1]
            if known:  # It is about to leave the view.
                keeper = play.chat(KEEPER, instruction=INSTRUCTION, tools=[*tools_of(Memory).values()])
                play.show(keeper, known, images)
                _, calls = await play.say(keeper, ToolCall("event", {"text": newest[:EXAMPLE_CHARS] or "An image."}))
                made = [memory.edit(call) for call in calls]
                play.mark({"edits": float(sum(made)), "malformed": float(not all(made))})
            newest, images = seen_in(last), shown_in(last)
        return Stop.TURN_LIMIT

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({AGENT, KEEPER})
