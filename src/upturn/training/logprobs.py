"""What a model says of a pass's targets. The output head runs once a node, where one is needed, in chunks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from upturn.engines.attention import Piece, TreeLayout
from upturn.engines.network import Network
from upturn.engines.policy import Policy
from upturn.training.packing import Pass, Turns, pack

LOGITS_PER_CHUNK = 2**25
T = TypeVar("T")
Read = Callable[[Network, Pass], T]  # It can be pickled, and gives a tensor or `Figures`.


def passes_of(policy: Policy, episodes: Sequence[Turns]) -> list[Pass]:
    ranks = policy.ranks.count if policy.ranks else 1
    return pack(episodes, policy.settings.pass_tokens, tree=policy.network.flat_reason is None, ranks=ranks)


def computed(policy: Policy, passes: Sequence[Pass], read: Read[T] | Sequence[Read[T]]) -> Iterator[tuple[Pass, T]]:
    """Each pass with what `read`, or its own `read`, gives for it, in this process or on the policy's ranks.

    Go backwards through each before asking for the next. The weights have their gradient once the iterator has ended.
    """
    jobs = list(zip(passes, read if isinstance(read, Sequence) else [read] * len(passes), strict=True))
    return policy.ranks.computed(jobs) if policy.ranks else ((batch, own(policy.network, batch)) for batch, own in jobs)


def by_turn(
    policy: Policy, episodes: Sequence[Turns], read: Read[T], then: Callable[[T], Any] = lambda found: found
) -> dict[str, tuple[Any, ...]]:
    """What `then` makes of what `read` gives for each target, by the turn's id. No gradient is kept."""
    found: dict[str, tuple[Any, ...]] = {}
    with torch.no_grad():
        for batch, own in computed(policy, passes_of(policy, episodes), read):
            turns = [turn for index in batch.episodes for turn in episodes[index]]
            pieces = then(own).cpu().split([len(turn.sampled_ids) for turn in turns])
            found |= {turn.id: tuple(piece.tolist()) for turn, piece in zip(turns, pieces, strict=True)}
    return found


def logprobs_by_turn(policy: Policy, episodes: Sequence[Turns]) -> dict[str, tuple[float, ...]]:
    return by_turn(policy, episodes, target_logprobs)


def target_states(network: Network, batch: Pass) -> Tensor:
    """(targets, hidden) The state from which each target was sampled."""
    return _states(network, batch).index_select(0, torch.from_numpy(batch.sources).to(network.device))


def target_logprobs(network: Network, batch: Pass) -> Tensor:
    """(targets,), each at the temperature that it was sampled at."""
    return target_figures(network, batch).logprobs


class Figures(NamedTuple):
    """Of the distributions that the targets were drawn from. Those that were not asked for are None."""

    logprobs: Tensor
    entropies: Tensor | None
    others: Tensor | None  # (targets, k) The log-probabilities of more tokens,
    likeliest: Tensor | None  # and with `top`, their ids, as floats.


def target_figures(
    network: Network, batch: Pass, *, entropy: bool = False, others: Tensor | None = None, top: int = 0
) -> Figures:
    """`others` are (targets, k) ids. With `top` in their place, they are the likeliest tokens."""

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(network.device)

    def head(states: Tensor, temperatures: Tensor | None, rows: Tensor, ids: Tensor) -> Tensor:
        with network.autocast():
            logits = network.logits(states)
        logprobs = (logits if temperatures is None else logits / temperatures[:, None]).log_softmax(-1)
        # On a CPU, the gradient of `logprobs[rows, targets]` sums repeated entries in an order that varies.
        figures = [logprobs.view(-1).index_select(0, (rows[:, None] * logprobs.shape[-1] + ids).view(-1)).view_as(ids)]
        if top:
            figures += [found.index_select(0, rows).to(logprobs.dtype) for found in logprobs.topk(top)]
        if entropy:
            figures.append(-(logprobs.exp() * logprobs).sum(-1, keepdim=True).index_select(0, rows))
        return torch.cat(figures, dim=1)

    asked = tensor(batch.targets)[:, None]
    asked = asked if others is None else torch.cat([asked, others.long().to(asked.device)], dim=1)
    states = _states(network, batch)
    wanted, row_of = np.unique(np.stack([batch.sources, batch.temperatures], axis=1), axis=0, return_inverse=True)
    size = max(1, LOGITS_PER_CHUNK // network.config.vocab_size)
    pieces, places = [], []
    for first in range(0, len(wanted), size):
        sources, temperatures = wanted[first : first + size].T
        places.append(np.flatnonzero((row_of >= first) & (row_of < first + size)))
        arguments = (
            states.index_select(0, tensor(sources.astype(np.int64))),
            None if (temperatures == 1).all() else tensor(temperatures.astype(np.float32)),
            tensor(row_of[places[-1]] - first),
            asked[tensor(places[-1])],
        )
        # The last chunk's logits are needed first on the way back. The others are computed again, to bound memory.
        again = torch.is_grad_enabled() and first + size < len(wanted)
        pieces.append(checkpoint(head, *arguments, use_reentrant=False) if again else head(*arguments))
    figures = torch.cat(pieces).index_select(0, tensor(np.argsort(np.concatenate(places))))
    width = top or asked.shape[1] - 1
    more, likeliest = figures[:, 1 : 1 + width] if width else None, figures[:, 1 + top : 1 + 2 * top] if top else None
    return Figures(figures[:, 0], figures[:, -1] if entropy else None, more, likeliest)


def _states(network: Network, batch: Pass) -> Tensor:
    ids = batch.ids
    with network.autocast():
        if batch.branches is None:
            return network.flat_states(**network.inputs(ids, map(Piece, ids), batch.images))
        pieces = (Piece(ids[0, branch.path], branch.start) for branch in batch.branches)
        inputs = network.inputs(ids, pieces, batch.images)
        return network.tree_states(TreeLayout(batch.branches, network.device), **inputs)
