"""The log-probabilities of a pass's targets. The output head runs once a node, where one is needed, in chunks."""

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from upturn.engines.attention import TreeLayout
from upturn.engines.network import Network
from upturn.training.packing import Pass

LOGITS_PER_CHUNK = 2**25


def target_logprobs(network: Network, batch: Pass) -> Tensor:
    """(targets,), each at the temperature that it was sampled at."""

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(network.device)

    def head(states: Tensor, temperatures: Tensor | None, rows: Tensor, targets: Tensor) -> Tensor:
        with network.autocast():
            logits = network.logits(states)
        logprobs = (logits if temperatures is None else logits / temperatures[:, None]).log_softmax(-1)
        # On a CPU, the gradient of `logprobs[rows, targets]` sums repeated entries in an order that varies.
        return logprobs.view(-1).index_select(0, rows * logprobs.shape[-1] + targets)

    with network.autocast():
        if batch.branches is None:
            states = network.flat_states(tensor(batch.ids))
        else:
            states = network.tree_states(TreeLayout(batch.branches, network.device), input_ids=tensor(batch.ids))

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
            tensor(batch.targets[places[-1]]),
        )
        # The last chunk's logits are needed first on the way back. The others are computed again, to bound memory.
        again = torch.is_grad_enabled() and first + size < len(wanted)
        pieces.append(checkpoint(head, *arguments, use_reentrant=False) if again else head(*arguments))
    return torch.cat(pieces).index_select(0, tensor(np.argsort(np.concatenate(places))))
