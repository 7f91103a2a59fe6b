import re
from bisect import bisect_left
from typing import TYPE_CHECKING, ClassVar

from upturn.records import Stop
from upturn.rollout.agents import Agent

if TYPE_CHECKING:
    from upturn.rollout.play import Play

HEADING = re.compile(r"\s*(?:(KEEP)\n|(SWITCH):[^\n]*\n)")


class Subgoals(Agent):
    """The tool loop, in which a reply begins with the line `KEEP`, or `SWITCH:` and a new subgoal (HiPER).

    It marks those words as spans. The wrapper of the same name asks for them, and has the teacher write them.
    """

    gives: ClassVar[frozenset[str]] = frozenset({"subgoal_spans"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"keep", "switch", "undecided"})

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat()
        for _ in range(play.limits.max_turns):
            calls = await play.reply(chat)
            _mark(play)
            if await play.act(chat, calls):
                return Stop.DONE
        return Stop.TURN_LIMIT


def _mark(play: "Play") -> None:
    ids, decode = play.turns[-1].sampled_ids, play.arena.renderer.decode

    def tokens_to(place: int) -> int:
        return bisect_left(range(len(ids)), place, key=lambda count: len(decode(ids[:count])))

    if not (heading := HEADING.match(decode(ids))):
        play.mark({"undecided": 1.0})
    elif heading[1]:
        play.mark({"keep": 1.0}, {"decision": (0, tokens_to(heading.end()))})
    else:
        word = tokens_to(heading.end(2))
        play.mark({"switch": 1.0}, {"decision": (0, word), "subgoal": (word, tokens_to(heading.end()))})
