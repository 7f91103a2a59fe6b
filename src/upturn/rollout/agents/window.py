from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from upturn.records import Stop
from upturn.rollout.agents import Agent

if TYPE_CHECKING:
    from upturn.rollout.chat import Chat
    from upturn.rollout.play import Play


class Window(Agent):
    """The tool loop with only the opening and the last turns in view. Older ones also go when the context is full."""

    turns: PositiveInt | None = 2  # None: as many as fit.
    reasoning: bool = True  # Whether earlier replies keep theirs.

    async def __call__(self, play: "Play") -> Stop:
        chat, limits = play.chat(), play.limits
        for _ in range(limits.max_turns):
            if await play.step(chat):
                return Stop.DONE
            if not self.reasoning:
                _drop_reasoning(chat)
            del chat.exchanges[: -(self.turns or len(chat.exchanges))]
            while len(chat.exchanges) > 1 and len(chat.prompt) + limits.max_reply_tokens > limits.max_tokens:
                del chat.exchanges[0]
        return Stop.TURN_LIMIT


def _drop_reasoning(chat: "Chat") -> None:
    last = chat.exchanges[-1]
    calls = [call for call, _ in last.results if call] if last.message.get("tool_calls") else []
    if last.message.get("reasoning_content") and (bare := chat.renderer.write_whole(last.message["content"], calls)):
        chat.exchanges[-1] = replace(last, message=bare[0], ids=bare[1])
