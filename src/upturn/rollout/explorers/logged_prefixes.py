from typing import ClassVar

from pydantic import Field, PositiveInt

from upturn.engines.sampler import Sample
from upturn.records import Episode, Stop
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._recorded import Recorded
from upturn.rollout.play import Play
from upturn.rollout.recordings import Recording
from upturn.rollout.speakers import Dictated


class LoggedPrefixes(Recorded):
    """A group starts from one recorded episode, cut at a turn, and goes on for a few turns only (Cobalt)."""

    is_live: ClassVar[bool] = True
    turn_signals: ClassVar[frozenset[str]] = frozenset({"misled"})

    turns: PositiveInt = 1
    at: str | None = None  # A turn signal. The cut is at the start or after such a turn. None: before any turn.
    # The share of the cuts after which the last result is swapped for another turn's, to teach distrust of it.
    misleading: float = Field(0.0, ge=0, le=1)

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        rng, recorded = exploration.rng, await self.recorded(exploration, exploration.size)
        if not recorded:
            return []
        solved = [episode for episode in recorded if episode.outcome == "success"]
        recording = Recording.of(rng.choice(solved or recorded))
        turns = [step.turn for step in recording.steps][: exploration.arena.limits.max_turns]
        cut = rng.choice([0, *(n for n, t in enumerate(turns[:-1], 1) if not self.at or t.signals.get(self.at))])
        seen = {str(t.observation[-1]["content"]) for e in recorded for t in e.turns[:-1] if t.observation}
        others = sorted(seen - {str(message["content"]) for message in turns[cut - 1].observation}) if cut else []
        false = rng.choice(others) if others and rng.random() < self.misleading else None

        async def going_on(play: Play) -> Stop:
            chat = play.chat()
            for number in range(min(cut + self.turns, play.limits.max_turns)):
                if await play.step(chat):
                    return Stop.DONE
                if false is not None and number == cut - 1:
                    play.withdraw(chat, play.log, false)
                    play.mark({"misled": 1.0})
            return Stop.TURN_LIMIT

        renderer = exploration.arena.renderer.using(recording.tools)
        lines = [Sample(step.written(renderer), given=True) for step in recording.steps[:cut]]
        speaker = Dictated(exploration.speaker, lines, goes_on=True)
        jobs = (exploration.episode(number, speaker=speaker, agent=going_on) for number in range(exploration.size))
        return await exploration.gather(jobs)

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(filter(None, [self.at]))
