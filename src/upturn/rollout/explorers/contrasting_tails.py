from dataclasses import replace
from statistics import fmean
from typing import ClassVar

from upturn.records import Episode, Stop
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer


class ContrastingTails(Explorer):
    """Play each episode's last turns again until they end the other way, and try harder at hard tasks (BranPO).

    The tails that end as the first did are set aside.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"forks", "siblings"})

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        firsts = await exploration.play(range(exploration.size))
        lengths = [len(episode.turns) for episode in firsts if episode.outcome == "success"]
        rate, usual = len(lengths) / len(firsts), fmean(lengths or [0])

        async def tails(number: int, episode: Episode) -> list[Episode]:
            won, tried = episode.outcome == "success", list[Episode]()
            is_sound = episode.stop is Stop.DONE and not any(turn.signals.get("malformed") for turn in episode.turns)
            for depth in efforts(rate, won, len(episode.turns) > usual) if is_sound else ():
                if depth > len(episode.turns):
                    break
                tail = await exploration.fork(episode, len(episode.turns) - depth, f"{number}.{len(tried)}")
                is_other_length = won and 0.5 < rate < 1 and len(tail.turns) != len(episode.turns)
                if tail.verdict and (tail.outcome != episode.outcome or is_other_length):
                    return [*tried, tail]
                tried.append(replace(tail, aside=True))
            return tried

        found = await exploration.gather(tails(*pair) for pair in enumerate(firsts))
        return [*firsts, *(tail for own in found for tail in own)]


def efforts(rate: float, won: bool, is_long: bool) -> list[int]:
    """How many turns each try cuts off."""
    if rate == 1:
        return [1]
    if not won and rate < 0.5:
        return [1, 1, 2, 2, 3, 3]
    if won and is_long and rate > 0.5:
        return [2] * 5
    return [1, 1, 2, 2] if rate <= 0.75 or not won else []
