from collections import defaultdict
from statistics import fmean

from upturn.credit import Advantages
from upturn.credit._states import StateCredit
from upturn.estimates import added, pooled
from upturn.scores import ScoredGroup


class StateGraph(StateCredit):
    """Equal observations are a node, worth its visits' mean discounted reward. A turn earns where it leads (G2PO)."""

    # What the end of a success is worth, while that of a failure is worth 0. None: each is worth its own reward.
    success_value: float | None = None

    def __call__(self, group: ScoredGroup) -> Advantages:
        states, visits = self._states(group), defaultdict(list)
        for row, reward in zip(states, group.rewards, strict=True):
            for turn, state in enumerate(row):
                visits[state].append(self.discount ** (len(row) - turn) * reward)
        worth = {state: fmean(values) for state, values in visits.items()}
        here = [[worth[state] for state in row] for row in states]
        there = [[*row, end][1:] for row, end in zip(here, self._ends(group), strict=True)]
        nodes = pooled(self._penalised(group, there), self._normaliser, lambda episode, turn: states[episode][turn])
        edges = pooled(added(there, here, -1.0), self._normaliser)
        return Advantages.per_turn(group, added(self._episode_term(group), added(nodes, edges), self.step_weight))

    def _ends(self, group: ScoredGroup) -> list[float]:
        if self.success_value is None:
            return list(group.rewards)
        return [self.success_value * (episode.outcome == "success") for episode in group.episodes]
