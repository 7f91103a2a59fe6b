from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, fsum
from typing import ClassVar, Literal

from pydantic import Field

from upturn.credit import Advantages, Credit, TurnCredit
from upturn.estimates import centred, spread, z_scores
from upturn.scores import ScoredGroup


@dataclass(frozen=True)
class _Node:
    parent: str
    reward: float
    episode: str  # The one in which it is trained,
    turns: range  # and its places there.


class BackedUp(Credit):
    """Pass rewards up a tree of attempts or rounds, and compare each with its siblings. Each is trained once.

    `max` is MURPHY's: the greater of its own reward and its best child's value. `mean` is MAGRPO's: their sum, with the
    children's mean.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    closed_by: str  # A turn signal. A node is the turns up to one that has it.
    rule: Literal["max", "mean"] = "max"
    discount: float = Field(1.0, ge=0, le=1)
    normalise: Literal["z_score", "mean"] = "z_score"
    keep: float = Field(1.0, gt=0, le=1)  # The share of the later groups of siblings, those of widest spread.

    def __call__(self, group: ScoredGroup) -> Advantages:
        nodes, children = self._nodes(group), defaultdict(list)
        for name, node in nodes.items():
            children[node.parent].append(name)
        values: dict[str, float] = {}
        for name, node in sorted(nodes.items(), key=lambda pair: -pair[1].turns.start):
            below = [self.discount * values[child] for child in children.get(name, ())]
            mean = node.reward + fsum(below) / max(len(below), 1)
            values[name] = max([node.reward, *below]) if self.rule == "max" else mean
        later = sorted(
            (name for name, own in children.items() if name and own[1:]),
            key=lambda name: (-spread([values[c] for c in children[name]]), name),
        )
        rows: dict[str, list[TurnCredit]] = {episode.id: [None] * len(episode.turns) for episode in group.episodes}
        for parent in ["", *later[: ceil(self.keep * len(later))]]:
            found = (z_scores if self.normalise == "z_score" else centred)([values[name] for name in children[parent]])
            for name, advantage in zip(children[parent], found, strict=True):
                for place in nodes[name].turns:
                    rows[nodes[name].episode][place] = advantage
        return Advantages.per_turn(group, rows.values())

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.closed_by})

    def _nodes(self, group: ScoredGroup) -> dict[str, _Node]:
        """By the id of their last turn."""
        nodes: dict[str, _Node] = {}
        for episode, rewards in sorted(zip(group.episodes, group.turn_rewards(), strict=True), key=lambda p: p[0].id):
            ends = {t for t, turn in enumerate(episode.turns, 1) if turn.signals.get(self.closed_by)}
            for start, end in pairwise(sorted({0, *ends, len(rewards)})):
                parent = episode.turns[start - 1].id if start else ""
                node = _Node(parent, fsum(rewards[start:end]), episode.id, range(start, end))
                nodes.setdefault(episode.turns[end - 1].id, node)
        return nodes
