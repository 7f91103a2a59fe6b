"""Updates whose loss is of pairs of episodes.

Such a loss cannot be summed pass by pass. So before each optimizer step, a pass without gradient finds its slope in
every token's log-probability. The slopes are the track `preference`, and the `likelihood` loss on that track has the
pair loss's gradient exactly. Other loss terms can stand beside it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import PositiveInt

from upturn.credit import Advantages, Credited, per_token
from upturn.estimates import TOLERANCE
from upturn.records import Turn, common_length
from upturn.training.batches import shuffled_batches
from upturn.training.updates._epochs import EpochUpdate

if TYPE_CHECKING:
    from torch import Tensor

    from upturn.training.context import Context
    from upturn.training.trainer import Trainer

TRACK = "preference"


@dataclass(frozen=True)
class Side:
    entry: Credited
    places: range  # Of the turns that are compared.

    @property
    def turns(self) -> list[Turn]:
        return [self.entry.episode.turns[place] for place in self.places]

    @property
    def worth(self) -> float:
        """The mean of its turns' advantages."""
        rows = (per_token(self.entry.advantages[place], self.entry.episode.turns[place]) for place in self.places)
        return fmean([fmean(row) for row in rows if row] or [0.0])


Pair = tuple[Side, Side]  # The better comes first.
Scores = list[list["Tensor"]]  # [side][turn] (tokens,) All the better sides come first, then the worse in that order.


class PairUpdate(EpochUpdate):
    """The credit says which of two episodes is better."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings", "one_policy"})
    gives: ClassVar[frozenset[str]] = frozenset({f"{TRACK}_track"})
    takes_ties: ClassVar[bool] = False

    # turn: only the first replies in which two episodes differ, if they have the same prompt.
    of: Literal["episode", "turn"] = "episode"
    between: Literal["all", "trees", "kinds"] = "all"  # trees: two of one tree. kinds: a sampled and a written one.
    pairs: PositiveInt = 16  # At most, from one group.

    @abstractmethod
    def loss(self, pairs: Sequence[Pair], now: Scores, before: Scores, context: "Context") -> "Tensor":
        """The mean over the pairs. `before` is under the weights that `is_against_reference` names."""

    @property
    def is_against_reference(self) -> bool:
        """Otherwise against the policy as it is before this step."""
        return True

    def __call__(
        self, groups: Sequence[Advantages], trainer: "Trainer", context: "Context"
    ) -> tuple[list[Credited], dict[str, float]]:
        from upturn.training.slopes import Slopes

        members = self._episodes(groups, context)
        rng = Random(context.seed("pairs"))
        found = [self._pairs(own) for own in members]
        pairs = [pair for own in found for pair in rng.sample(own, min(self.pairs, len(own)))]
        slopes = Slopes(self, pairs, context)
        members = [[_without_slopes(entry) for entry in own] for own in members]
        whole = [[own] for own in members]  # A group is never cut, so neither is a pair.
        epochs = [
            [[entry for own in batch for entry in own] for batch in shuffled_batches(whole, self.mini_batches, rng)]
            for _ in range(self.epochs)
        ]
        metrics = trainer.train(epochs, slopes.weighed)
        return [entry for own in members for entry in own], metrics | slopes.figures() | {"pairs": len(pairs)}

    def _pairs(self, entries: Sequence[Credited]) -> list[Pair]:
        pairs = []
        for a, b in combinations(entries, 2):
            first, second = ([(t.prompt_ids, t.sampled_ids) for t in own.episode.turns] for own in (a, b))
            shared = common_length(first, second)
            if not self._may_meet(a, b) or first == second:
                continue
            sides = [Side(a, range(len(first))), Side(b, range(len(second)))]
            if self.of == "turn":
                if shared == min(len(first), len(second)) or first[shared][0] != second[shared][0]:
                    continue
                sides = [Side(own, range(shared, shared + 1)) for own in (a, b)]
            better, worse = sorted(sides, key=lambda side: -side.worth)
            if self.takes_ties or better.worth > worse.worth + TOLERANCE:
                pairs.append((better, worse))
        return pairs

    def _may_meet(self, a: Credited, b: Credited) -> bool:
        if self.between == "kinds":
            return (a.episode.turns[-1].logprobs is None) != (b.episode.turns[-1].logprobs is None)
        return self.between == "all" or a.episode.tree == b.episode.tree


def _without_slopes(entry: Credited) -> Credited:
    return replace(entry, tracks={**entry.tracks, TRACK: (None,) * len(entry.episode.turns)})
