from collections.abc import Sequence

from pydantic import Field, PrivateAttr

from upturn.credit import Advantages, Credit
from upturn.records import Episode
from upturn.scores import ScoredGroup


class RunningBaseline(Credit):
    """The reward less a moving average, kept for each role and each set of tags, such as a game and a seat (SPIRAL).

    All episodes of a step meet the average as it was before the step.
    """

    decay: float = Field(0.95, ge=0, le=1)  # For each episode.

    _baselines: dict[str, float] = PrivateAttr(default_factory=dict)

    def __call__(self, group: ScoredGroup) -> Advantages:
        pairs = zip(group.episodes, group.rewards, strict=True)
        return Advantages.per_episode(group, [r - self._baselines.get(_key(group, e), 0.0) for e, r in pairs])

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        for group in groups:
            for episode, reward in zip(group.episodes, group.rewards, strict=True):
                before = self._baselines.get(key := _key(group, episode), 0.0)
                self._baselines[key] = self.decay * before + (1 - self.decay) * reward

    def state(self) -> dict[str, float]:
        return dict(sorted(self._baselines.items()))

    def restore(self, state: dict[str, float]) -> None:
        self._baselines = dict(state)


def _key(group: ScoredGroup, episode: Episode) -> str:
    return " ".join([*sorted({turn.role for turn in episode.turns}), "at", group.task.env, *group.task.tags])
