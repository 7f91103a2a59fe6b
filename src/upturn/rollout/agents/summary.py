from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, NonNegativeInt

from upturn.records import Stop
from upturn.rollout.agents import Agent
from upturn.rollout.words import seen_in, shown_in, transcript

if TYPE_CHECKING:
    from upturn.rollout.play import Play


class Summary(Agent):
    """When the context fills, the policy writes down what it needs, and goes on from the opening and those notes.

    That is SUPO. With a `share` of 0 it rewrites them after every turn, which is MemSearcher.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({"summary"})

    share: float = Field(0.95, ge=0, le=1)  # Of episode.max_tokens, less the room for a reply and a summary.
    summaries: NonNegativeInt | None = None  # At most, in training.
    request: str = "Write down all that you still need to know."
    heading: str = "Notes:"

    async def __call__(self, play: "Play") -> Stop:
        chat, limits, known, written = play.chat(), play.limits, list[str](), 0
        for left in reversed(range(limits.max_turns)):
            if await play.step(chat):
                return Stop.DONE
            last = play.turns[-1]
            known.append(seen_in(last))
            if not left or len(chat.prompt) <= self.share * (limits.max_tokens - 2 * limits.max_reply_tokens):
                continue
            if written == self.summaries and play.arena.purpose == "training":
                return Stop.TOKEN_LIMIT
            # A turn that leaves no room for the summary is not summarised, and follows it as it is.
            overflows = len(chat.told(self.request).prompt) + limits.max_reply_tokens > limits.max_tokens
            if overflows:
                chat.exchanges.pop()
                known.pop()
            chat.tell(self.request)
            notes, _ = await play.say(chat, "\n".join(reversed(known)))
            play.mark({"summary": 1.0})
            chat, known, written = play.chat(), [notes, *[seen_in(last)] * overflows], written + 1
            # The newest image stays, since notes cannot stand in for a screen that is to be acted on.
            newest = next(filter(None, map(shown_in, reversed(play.turns))), ())
            play.show(chat, "\n".join([self.heading, notes, *[transcript([last])] * overflows]), newest)
        return Stop.TURN_LIMIT
