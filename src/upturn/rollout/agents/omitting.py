import re
from typing import TYPE_CHECKING, ClassVar

from upturn.hashing import fraction_of
from upturn.records import Stop
from upturn.rollout.agents import Agent

if TYPE_CHECKING:
    from upturn.rollout.play import Play

INSTRUCTION = "To forget earlier results, begin with a line such as OMIT 1 2."
HEADING = re.compile(r"\s*OMIT((?: \d{1,4})+)\n")
OMITTED = "(omitted)"


class Omitting(Agent):
    """The tool loop, in which a reply may strike earlier results from the context (Agent-Omit).

    A turn's `saved` is the share of the context that it frees, and `context` the share of the limit that its prompt
    fills. Reward the second: the first can be earned by fetching things only to strike them.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({"saved", "context"})

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat(instruction=INSTRUCTION)
        for number in range(play.limits.max_turns):
            shows = number and fraction_of(play.seed, "omit") < 0.5  # In a demonstration.
            calls = await play.reply(chat, preface=f"OMIT {number}" if shows else "")
            play.mark({"context": len(play.turns[-1].prompt_ids) / play.limits.max_tokens})
            if await play.act(chat, calls):
                return Stop.DONE
            heading, before = HEADING.match(play.turns[-1].message.get("content") or ""), len(chat.prompt)
            named = {int(word) - 1 for word in heading[1].split()} if heading else set()
            for place in named.intersection(range(number)):
                chat.exchanges[place] = chat.exchanges[place].saying(OMITTED)
            play.mark({"saved": max(1 - len(chat.prompt) / before, 0.0)})
        return Stop.TURN_LIMIT
