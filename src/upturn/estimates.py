"""The arithmetic that estimators share. Sums are exact, so the order of episodes cannot change a result."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from math import fsum, sqrt, tanh

TOLERANCE = 1e-6  # Values this close are equal. Dividing by their spread would blow rounding noise up.
Rows = list[list[float]]  # [episode][turn]
Normaliser = Callable[[Sequence[float]], list[float]]


def all_equal(values: Sequence[float]) -> bool:
    return not values or max(values) - min(values) <= TOLERANCE


def centred(values: Sequence[float]) -> list[float]:
    if all_equal(values):
        return [0.0] * len(values)
    mean = fsum(values) / len(values)
    return [value - mean for value in values]


def spread(values: Sequence[float], *, bessel: bool = True) -> float:
    """The standard deviation. It is 0 for fewer than two values."""
    return sqrt(fsum(value * value for value in centred(values)) / max(len(values) - bessel, 1))


def z_scores(values: Sequence[float], *, epsilon: float = 1e-6, bessel: bool = True) -> list[float]:
    scale = spread(values, bessel=bessel) + epsilon
    return [value and value / scale for value in centred(values)]


def against_others(values: Sequence[float]) -> list[float]:
    """Each less the mean of the others. One that is alone has a baseline of 0."""
    return list(values) if len(values) < 2 else [value * len(values) / (len(values) - 1) for value in centred(values)]


def sigmoid(value: float) -> float:
    return (1 + tanh(value / 2)) / 2  # exp would overflow.


def returns(rewards: Sequence[float], discount: float = 1.0) -> list[float]:
    """Each reward with those after it."""
    sums = [0.0]
    for reward in reversed(rewards):
        sums.append(reward + discount * sums[-1])
    return sums[:0:-1]


def gae(
    rewards: Sequence[float], values: Sequence[float], discount: float, trace: float, final: float = 0.0
) -> list[float]:
    """Generalised advantage estimation. `final` is the value of what follows the last step."""
    later = [*values[1:], final][: len(values)]
    errors = [r + discount * after - now for r, now, after in zip(rewards, values, later, strict=True)]
    return returns(errors, discount * trace)


def pooled(rows: Rows, normalise: Normaliser, key: Callable[[int, int], Hashable] = lambda episode, turn: 0) -> Rows:
    """Normalise together the turns that have the same key. By default that is all of them."""
    pools = defaultdict(list)
    for episode, row in enumerate(rows):
        for turn in range(len(row)):
            pools[key(episode, turn)].append((episode, turn))
    result = [list(row) for row in rows]
    for places in pools.values():
        for (episode, turn), value in zip(places, normalise([rows[e][t] for e, t in places]), strict=True):
            result[episode][turn] = value
    return result


def same_turn(episode: int, turn: int) -> int:
    """A key for `pooled`."""
    return turn


def added(first: Rows, second: Rows, weight: float = 1.0) -> Rows:
    return [[a + weight * b for a, b in zip(*pair, strict=True)] for pair in zip(first, second, strict=True)]
