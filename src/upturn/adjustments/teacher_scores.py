from collections.abc import Sequence
from math import fsum, sqrt
from statistics import fmean, median
from typing import ClassVar

from pydantic import NonNegativeFloat

from upturn.adjustments import Adjustment
from upturn.credit import Advantages
from upturn.estimates import all_equal, sigmoid, spread, z_scores
from upturn.scores import ScoredGroup


class TeacherScores(Adjustment):
    """Within each turn, favour the tokens that the teacher does, as far as its confidence tracks the rewards (ADRS).

    The gate is applied after whitening. In the authors' order, whitening cancels it.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"teacher_logprobs", "siblings"})

    weight: NonNegativeFloat = 0.02
    bound: NonNegativeFloat = 0.2  # On the term, in a group whose rewards spread as widely as the median group's.

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        means = [fmean(scores) for credited in groups for _, _, scores in _taught(credited.group)]
        spreads = [spread(own.group.rewards) for own in groups if not all_equal(own.group.rewards)]
        if not (means and spreads):
            return list(groups)
        return [self._changed(credited, fmean(means), median(spreads)) for credited in groups]

    def _changed(self, credited: Advantages, usual: float, usual_spread: float) -> Advantages:
        taught = _taught(credited.group)
        if len(taught) < 2 or all_equal(credited.group.rewards):
            return credited
        sure = [sigmoid(fmean(scores) - usual) for _, _, scores in taught]
        rewards = [reward for _, reward, _ in taught]
        gate = sigmoid(2 * (_weighted(rewards, sure) - _weighted(rewards, [1 - share for share in sure])))
        standard = {name: z_scores(scores, epsilon=1e-8, bessel=False) for name, _, scores in taught}
        scale = sqrt(spread([value for own in standard.values() for value in own]) ** 2 + 1e-8)
        bound = self.bound * min(1.0, spread(credited.group.rewards) / usual_spread)
        factor = self.weight * gate / scale
        return credited.plus(lambda turn: [min(max(factor * u, -bound), bound) for u in standard.get(turn.id, ())])


def _taught(group: ScoredGroup) -> list[tuple[str, float, tuple[float, ...]]]:
    """Each turn that the teacher scored: its id, its episode's reward and the scores."""
    column, pairs = group.columns["teacher_logprobs"], zip(group.episodes, group.rewards, strict=True)
    return [(t.id, reward, column[t.id]) for episode, reward in pairs for t in episode.turns if column[t.id]]


def _weighted(values: Sequence[float], weights: Sequence[float]) -> float:
    return fsum(value * weight for value, weight in zip(values, weights, strict=True)) / (fsum(weights) + 1e-8)
