"""The slope of a pair loss in each token's log-probability, as advantages."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean

import torch

from upturn.credit import Credited
from upturn.scores import Column
from upturn.training.context import Context
from upturn.training.logprobs import logprobs_by_turn
from upturn.training.updates._pairs import TRACK, Pair, PairUpdate


class Slopes:
    def __init__(self, update: PairUpdate, pairs: Sequence[Pair], context: Context) -> None:
        self.update, self.pairs, self.context = update, pairs, context
        with context.policy.holding(context.reference_weights) if update.is_against_reference else nullcontext():
            self._before = self._logprobs(pairs)
        self._losses: list[float] = []

    def weighed(self, batch: Sequence[Credited]) -> list[Credited]:
        """With the track filled in, for a loss that sums each episode's tokens and averages over the episodes."""
        present = {entry.episode.id for entry in batch}
        if not (pairs := [pair for pair in self.pairs if pair[0].entry.episode.id in present]):
            return list(batch)
        sides, found = [pair[which] for which in (0, 1) for pair in pairs], self._logprobs(pairs)
        keys = [[(side.entry.episode.id, turn.id) for turn in side.turns] for side in sides]
        leaves = {
            key: torch.tensor(found[key[1]], dtype=torch.float32, requires_grad=True) for own in keys for key in own
        }
        now = [[leaves[key] for key in own] for own in keys]
        before = [[torch.tensor(self._before[name], dtype=torch.float32) for _, name in own] for own in keys]
        loss = self.update.loss(pairs, now, before, self.context)
        slopes = dict(zip(leaves, torch.autograd.grad(-len(batch) * loss, list(leaves.values())), strict=True))
        self._losses.append(loss.item())

        def filled(entry: Credited) -> Credited:
            own = (slopes.get((entry.episode.id, turn.id)) for turn in entry.episode.turns)
            track = tuple(None if slope is None else tuple(slope.tolist()) for slope in own)
            return replace(entry, tracks={**entry.tracks, TRACK: track})

        return [*map(filled, batch)]

    def figures(self) -> dict[str, float]:
        return {"pair_loss": fmean(self._losses)} if self._losses else {}

    def _logprobs(self, pairs: Sequence[Pair]) -> Column:
        sides = {(side.entry.episode.id, side.places): side.turns for pair in pairs for side in pair}
        return logprobs_by_turn(self.context.policy, list(sides.values()))
