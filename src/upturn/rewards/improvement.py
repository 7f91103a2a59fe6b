from upturn.records import Episode, Task
from upturn.rewards import Reward


class Improvement(Reward):
    """Each attempt earns 1 if it is right, and a later one also `bonus` times its gain over the one before (SCoRe)."""

    bonus: float = 10.0

    def __call__(self, task: Task, episode: Episode) -> list[float] | None:
        if episode.verdict is None or not episode.turns:
            return None if episode.verdict is None else []
        rewards, before = [0.0] * len(episode.turns), None
        for place, turn in enumerate(episode.turns):
            # An attempt that is never handed in is wrong. Otherwise stalling would be safer than a second answer.
            if turn.signals.get("attempt") or (turn is episode.turns[-1] and not turn.signals.get("check")):
                right = turn.signals.get("right", 0.0)
                rewards[place], before = right + (0.0 if before is None else self.bonus * (right - before)), right
        return rewards

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({"attempt", "right"})
