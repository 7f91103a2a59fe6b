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
        for _ in range(play.limits.max_turns):
            calls = await play.reply(play.continued_prompt())
            _mark(play)
            if await play.act(calls):
                return Stop.DONE
        return Stop.TURN_LIMIT


def _mark(play: "Play") -> None:
    ids, decode = play.turns[-1].sampled_ids, play.renderer.decode

    def tokens_to(place: int) -> int:
        return bisect_left(range(len(ids)), place, key=lambda count: len(decode(ids[:count])))

    if not (heading := HEADING.match(decode(ids))):
        play.mark({}, {"undecided": 1.0})
    elif heading[1]:
        play.mark({"decision": (0, tokens_to(heading.end()))}, {"keep": 1.0})
    else:
        word = tokens_to(heading.end(2))
        play.mark({"decision": (0, word), "subgoal": (word, tokens_to(heading.end()))}, {"switch": 1.0})
