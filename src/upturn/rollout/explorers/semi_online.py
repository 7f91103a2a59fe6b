from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt

from upturn.images.geometry import NUMBER
from upturn.records import Episode, Stop, Verdict
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._recorded import Recorded
from upturn.rollout.play import Play
from upturn.rollout.recordings import Recording, Step
from upturn.tools import ToolCall

SAME_TOOL = 0.5


class SemiOnline(Recorded):
    """The policy follows a recorded expert, and no environment runs. Where it departs, the expert's turn is put in.

    A turn's `match` is 1 for the expert's call, and a half for another of the same tool. To match all is a success,
    and `partial` is the share before the first departure (UI-S1).
    """

    signals: ClassVar[frozenset[str]] = frozenset({"partial"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"match", "departed", "formed"})

    stand_in: Literal["start", "teacher"] = "teacher"
    patches: NonNegativeInt = 2  # The next departure ends the episode.
    within: NonNegativeFloat = 0.0  # Numbers in the arguments, such as a click's, may be this far from the expert's.

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        recorded = await self.recorded(exploration, 64 if self.source else 1)
        if not (experts := [episode for episode in recorded if episode.outcome != "failure" and episode.turns]):
            return []
        recording = Recording.of(experts[0])

        async def following(play: Play) -> Stop:
            chat, patched = play.chat(), 0
            for step in recording.steps:
                calls = await play.reply(chat)
                match = _match(calls, play.turns[-1].message.get("content") or "", step, self.within)
                formed = bool(calls) == bool(step.calls)
                play.mark({"match": match, "departed": float(match < 1), "formed": float(formed)})
                if match < 1:
                    chat.exchanges.pop()
                    await play.put(chat, step.written(chat.renderer), given=True)
                await play.act(chat, step.actions)
                if (patched := patched + (match < 1)) > self.patches:
                    return Stop.TURN_LIMIT
            return Stop.DONE

        world = recording.world(exploration.arena.world)
        jobs = (exploration.episode(number, world=world, agent=following) for number in range(exploration.size))
        return [_judged(episode, len(recording.steps)) for episode in await exploration.gather(jobs)]


def _match(calls: list[ToolCall], text: str, step: Step, within: float) -> float:
    if [call.name for call in calls] != [call.name for call in step.calls]:
        return 0.0
    if not calls:
        return float(text.strip() == step.text.strip())
    pairs = zip(calls, step.calls, strict=True)
    return 1.0 if all(own == expert or _is_near(own, expert, within) for own, expert in pairs) else SAME_TOOL


def _is_near(call: ToolCall, expert: ToolCall, within: float) -> bool:
    """Only a place can be near: two or four numbers. Arguments with words, such as the kind of click, must be equal."""
    (words, found), (expected_words, expected) = _words_and_place(call), _words_and_place(expert)
    is_alike = words == expected_words and len(found) == len(expected) and len(found) in (2, 4)
    return within > 0 and is_alike and all(abs(a - b) <= within for a, b in zip(found, expected, strict=True))


def _words_and_place(call: ToolCall) -> tuple[dict[str, str], list[float]]:
    """The first has every argument's name."""
    texts = {key: str(value) for key, value in call.arguments.items()} if isinstance(call.arguments, dict) else {}
    words = {key: text if any(map(str.isalpha, text)) else "" for key, text in texts.items()}
    return words, [float(number) for key in sorted(texts) if not words[key] for number in NUMBER.findall(texts[key])]


def _judged(episode: Episode, steps: int) -> Episode:
    if episode.stop is Stop.INFRASTRUCTURE_ERROR:
        return episode
    matched = next((n for n, turn in enumerate(episode.turns) if turn.signals.get("match") != 1), len(episode.turns))
    return replace(episode, verdict=Verdict(matched == steps, {"partial": matched / steps}))
