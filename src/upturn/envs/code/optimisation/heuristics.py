"""Combinatorial problems that are solved greedily, with the agent's function choosing each step (AHD Agent)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from statistics import fmean

from upturn.envs.code.optimisation.challenge import Ask, Challenge, Score

INSTANCES = 4
Choose = Callable[[dict[int, tuple[float, float]]], int]  # From the candidates' two features to the one that is taken.
NOISE = ["age", "label", "shade", "rank", "batch", "code"]  # Features that tell nothing.


def knapsack(rng: Random, size: int, choose: Choose) -> float:
    items = {n: (rng.randint(1, 30), rng.randint(1, 30)) for n in range(size)}
    room, total = 4.0 * size, 0.0
    while fitting := {n: item for n, item in items.items() if item[1] <= room}:
        value, weight = items.pop(choose({**fitting}))
        room, total = room - weight, total + value
    return total


def jobs(rng: Random, size: int, choose: Choose) -> float:
    waiting = {n: (rng.randint(1, 20), rng.randint(1, 20)) for n in range(size)}
    clock = total = 0
    while waiting:
        penalty, time = waiting.pop(choose({**waiting}))
        clock += time
        total += penalty * clock
    return total


def cover(rng: Random, size: int, choose: Choose) -> float:
    sets = [(set(rng.sample(range(size), rng.randint(1, size // 2))), rng.randint(3, 12)) for _ in range(size)]
    left, total = set().union(*(members for members, _ in sets)), 0
    while left:
        members, cost = sets[choose({n: (len(s & left), cost) for n, (s, cost) in enumerate(sets) if s & left})]
        left, total = left - members, total + cost
    return total


def tour(rng: Random, size: int, choose: Choose) -> float:
    cities = {n: (rng.random(), rng.random()) for n in range(size)}
    home = here = cities.pop(0)
    total = 0.0
    while cities:
        there = cities.pop(choose({n: (math.dist(here, c), math.dist(home, c)) for n, c in cities.items()}))
        here, total = there, total + math.dist(here, there)
    return total + math.dist(here, home)


def guests(rng: Random, size: int, choose: Choose) -> float:
    worth = {n: rng.randint(5, 20) for n in range(size)}
    feuds = {frozenset((a, b)) for a in range(size) for b in range(a) if rng.random() < 0.25}
    total = 0
    while worth:
        foes = {a: [b for b in worth if frozenset((a, b)) in feuds] for a in worth}
        guest = choose({n: (worth[n], len(foes[n])) for n in worth})
        total += worth[guest]
        worth = {n: value for n, value in worth.items() if n != guest and n not in foes[guest]}
    return total


@dataclass(frozen=True)
class Greedy:
    solve: Callable[[Random, int, Choose], float]
    goal: str
    features: tuple[str, str]
    unit: str
    sign: int
    known: str  # The textbook's heuristic.

    def __call__(self, rng: Random) -> Challenge:
        names, size = rng.sample([*self.features, *rng.sample(NOISE, 2)], 4), rng.randint(10, 16)
        signature = f"score({', '.join(names)})"
        question = f"{self.goal} There are {size}. Write {signature}; the highest goes next."
        measure, start = partial(self._measure, names, size), f"def {signature}: return "
        return Challenge(question, self.unit, self.sign, measure, f"{start}0", start + self.known)

    def _measure(self, names: list[str], size: int, ask: Ask, rng: Random) -> Score:
        noise = Random(rng.random())
        seeds = [rng.random() for _ in range(INSTANCES)]
        results = []
        for seed in seeds:
            steps: list[str] = []
            results.append((self.solve(Random(seed), size, partial(self._choose, names, ask, noise, steps)), steps))
        worst, steps = min(results, key=lambda result: result[0] * self.sign)
        detail = f"Worst: {self.unit} {worst:.4g}. It first took {steps[0]}."
        return Score(fmean(value for value, _ in results), detail)

    def _choose(
        self, names: list[str], ask: Ask, noise: Random, steps: list[str], offered: dict[int, tuple[float, float]]
    ) -> int:
        known = [dict(zip(self.features, pair, strict=True)) for pair in offered.values()]
        scores = ask("score", [[own[name] if name in own else noise.randint(1, 20) for name in names] for own in known])
        best = scores.index(max(scores))
        if not steps:
            shown = [", ".join(f"{name} {value:.3g}" for name, value in own.items()) for own in known]
            steps.append(f"({shown.pop(best)}) over ({') and ('.join(shown[:2])})")
        return list(offered)[best]


HEURISTICS = {
    "knapsack": Greedy(
        knapsack, "Fill a bag with items, for most value.", ("value", "weight"), "value", 1, "value / weight"
    ),
    "jobs": Greedy(
        jobs,
        "Order jobs, for the least sum of penalty times finish.",
        ("penalty", "time"),
        "cost",
        -1,
        "penalty / time",
    ),
    "cover": Greedy(cover, "Buy sets until all is covered, for least cost.", ("new", "cost"), "cost", -1, "new / cost"),
    "tour": Greedy(tour, "Visit all cities by a short tour.", ("distance", "home"), "length", -1, "-distance"),
    "guests": Greedy(
        guests,
        "Invite guests with no foe among them, for most worth.",
        ("worth", "foes"),
        "worth",
        1,
        "worth / (foes + 1)",
    ),
}
