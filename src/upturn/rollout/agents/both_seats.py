from typing import TYPE_CHECKING, ClassVar

from upturn.errors import InputError
from upturn.records import AGENT, PARTNER, Stop
from upturn.rollout.agents import Agent
from upturn.rollout.agents.tool_loop import ToolLoop
from upturn.rollout.chat import Chat

if TYPE_CHECKING:
    from upturn.rollout.play import Play

NO_PARTNER = (
    "rl.agent plays both seats, but env has only one; use service, nim or a TextArena game for two, "
    "with no wrapper but instruction and no model as the user or opponent"
)


class BothSeats(Agent):
    """Self-play: the role `partner` takes the place of the environment's opponent or user.

    Evaluation leaves the environment its own, so that every policy meets the same one.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"partner"})

    async def __call__(self, play: "Play") -> Stop:
        partner, purpose = play.partner, play.arena.purpose
        if partner is None and purpose != "evaluation":
            raise InputError(NO_PARTNER)
        if partner is None or purpose == "evaluation" or (purpose == "demonstration" and not partner.is_scripted):
            return await ToolLoop()(play)
        await play.hand_over()
        mover = play.chat()
        other = Chat(PARTNER, play.arena.renderer, partner.opening, play.tools if partner.has_tools else [])
        left, example = dict.fromkeys((AGENT, PARTNER), play.limits.max_turns), None
        while left[mover.role]:
            left[mover.role] -= 1
            before = len(play.log)
            if await play.act(mover, await play.reply(mover, example)):
                return Stop.DONE
            if len(play.log) > before and (seen := play.log[-1][1]).for_other:
                mover, other, example = other, mover, seen.example or None
                mover.tell(seen.for_other)
        return Stop.TURN_LIMIT

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({AGENT, PARTNER})
