"""For agents that go at a task more than once."""

from typing import TYPE_CHECKING

from upturn.rollout.stand import Log

if TYPE_CHECKING:
    from upturn.rollout.chat import Chat
    from upturn.rollout.play import Play


async def until_final(play: "Play", chat: "Chat", turns: int) -> Log | None:
    """Take turns until one would end the episode, and return the log from before it. None: none did."""
    for _ in range(turns):
        before = play.log
        if await play.step(chat):
            return before
    return None


async def judged_attempt(play: "Play", chat: "Chat") -> Log | None:
    """With all of an episode's turns. Its last one gets the signals `attempt`, `settled` and `right`."""
    before = await until_final(play, chat, play.limits.max_turns)
    play.mark({"attempt": 1.0, "settled": 1.0, "right": float(await play.succeeded())})
    return before
