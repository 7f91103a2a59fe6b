"""Attention over a prefix tree, for the sampler and the trainer alike.

A pass lays its nodes out as one sequence, so the linear layers see every distinct prefix once. For attention, the
nodes are cut into blocks of neighbours, and each block attends to the union of its nodes' ancestors. So the mask grows
with nodes times depth, and not with the square of the nodes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

IMPLEMENTATION = "upturn_tree"
BLOCK_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
GATHER_COST = 8  # Fetching a key for a block costs about as much as attending to it from this many queries.
# Blocks copy their keys. On long paths the copies are made again for the backward pass, and not kept for every layer.
MAX_KEPT_COPIES = 8
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Branch:
    """A path of node numbers from a root. The pass computes the nodes from `start` on."""

    path: Indices
    start: int


class Piece(NamedTuple):
    """The ids of a sequence from its beginning. The pass computes them from `start` on."""

    ids: Indices
    start: int = 0


def shared_length(a: Indices, b: Indices) -> int:
    length = min(len(a), len(b))
    differs = np.flatnonzero(a[:length] != b[:length])
    return int(differs[0]) if len(differs) else length


class KeyValueStore:
    """Every layer's keys and values, one row a node."""

    def __init__(self) -> None:
        self._rows: dict[object, Tensor] = {}

    def write(self, name: object, nodes: Tensor, size: int, rows: Tensor) -> Tensor:
        """Store the rows of `nodes`, whose numbers are below `size`, and return the rows of all nodes."""
        held = self._rows.get(name)
        if held is None or len(held) < size:
            grown = rows.new_empty((size * 3 // 2 + 1024, *rows.shape[1:]))
            if held is not None:
                grown[: len(held)] = held
            held = self._rows[name] = grown
        return held.index_copy_(0, nodes, rows)


class TreeLayout:
    """Who attends to whom in one pass. Without a store, the pass must hold nodes 0, 1, 2 and so on, in that order."""

    def __init__(self, branches: Sequence[Branch], device: torch.device, store: KeyValueStore | None = None) -> None:
        self.branches, self.store = branches, store
        nodes = np.concatenate([branch.path[branch.start :] for branch in branches])
        self._depths = np.concatenate([np.arange(branch.start, len(branch.path)) for branch in branches])
        self.size = int(nodes.max()) + 1
        self.nodes, self.positions = (torch.from_numpy(array).to(device) for array in (nodes, self._depths))
        self._masks: dict[tuple[int | None, int], Tensor] = {}
        self.windows_seen: set[int | None] = set()

    @cached_property
    def block(self) -> int:
        return _cheapest_block(self.branches, self._depths)

    @cached_property
    def _blocks(self) -> list[Tensor]:
        arrays = _blocks(self.branches, len(self._depths), self.block)
        return [torch.from_numpy(array).to(self.nodes.device) for array in arrays]

    @property
    def keys(self) -> Tensor:
        return self._blocks[0]

    def with_earlier(self, layer: object, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and values of all nodes, given those of this pass."""
        if self.store is None:
            return keys, values
        write, nodes, size = self.store.write, self.nodes, self.size
        return write((layer, "keys"), nodes, size, keys), write((layer, "values"), nodes, size, values)

    def mask(self, window: int | None, repeats: int, dtype: torch.dtype) -> Tensor:
        """(blocks, 1, repeats * block, keys), to be added to the scores."""
        if (window, repeats) not in self._masks:
            _, key_depths, visible = self._blocks
            if window is not None:
                padding = len(visible) * self.block - len(self.positions)
                depths = torch.nn.functional.pad(self.positions, (0, padding)).view(-1, self.block, 1)
                visible = visible & (depths - key_depths[:, None] < window)
            mask = torch.zeros(visible.shape, dtype=dtype, device=visible.device)
            self._masks[window, repeats] = mask.masked_fill_(~visible, -torch.inf).repeat(1, repeats, 1)[:, None]
        return self._masks[window, repeats]


def _cheapest_block(branches: Sequence[Branch], depths: Indices) -> int:
    """Large blocks fetch shared keys once; small ones waste less attention on keys of other branches."""
    fresh = np.ones(len(depths), dtype=np.int64)  # The keys that each query needs and the one before it does not.
    first = 0
    for before, branch in zip(branches, branches[1:], strict=False):
        first += len(before.path) - before.start
        fresh[first] = max(branch.start + 1 - shared_length(before.path, branch.path), 1)

    def cost(block: int) -> int:
        starts = np.arange(0, len(depths), block)
        widths = np.add.reduceat(fresh, starts) - fresh[starts] + depths[starts] + 1
        return len(starts) * int(widths.max()) * (GATHER_COST + block)

    return min(BLOCK_SIZES, key=cost)


def _blocks(branches: Sequence[Branch], count: int, block: int) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """Each block's keys and their depths, (blocks, keys), and which query sees which, (blocks, block, keys)."""
    pieces: list[list[tuple[int, Branch]]] = [[] for _ in range(-(-count // block))]
    query = 0
    for branch in branches:
        start = branch.start
        while start < len(branch.path):
            end = min(len(branch.path), start + block - query % block)
            pieces[query // block].append((query % block, Branch(branch.path[:end], start)))
            query, start = query + end - start, end
    unions = [np.unique(np.concatenate([piece.path for _, piece in group])) for group in pieces]
    width = max(map(len, unions))
    keys = np.full((len(pieces), width), branches[0].path[0])  # Padding points at a node that has been computed.
    depths = np.zeros_like(keys)
    visible = np.zeros((len(pieces), block, width), dtype=np.bool_)
    visible[-1, count - (len(pieces) - 1) * block :, 0] = True  # A padded query must see something.
    for index, (union, group) in enumerate(zip(unions, pieces, strict=True)):
        keys[index, : len(union)] = union
        for row, piece in group:
            columns, length = np.searchsorted(union, piece.path), len(piece.path)
            depths[index, columns] = np.arange(length)
            rows = length - piece.start
            visible[index, row : row + rows][:, columns] = np.tri(rows, length, piece.start, dtype=np.bool_)
    return keys, depths, visible


def _attend(
    module: torch.nn.Module,
    query: Tensor,  # (1, heads, nodes, width)
    key: Tensor,  # (1, key heads, nodes, width)
    value: Tensor,
    attention_mask: Tensor | None,
    tree: TreeLayout | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if tree is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    window = options.get("sliding_window")
    tree.windows_seen.add(window)
    keys, values = tree.with_earlier(module, *(states[0].transpose(0, 1).to(value.dtype) for states in (key, value)))
    attend = partial(_attend_in_blocks, tree, window, options.get("dropout", 0.0), options.get("scaling"))
    if torch.is_grad_enabled() and tree.keys.numel() > MAX_KEPT_COPIES * tree.size:
        attend = partial(checkpoint, attend, use_reentrant=False)
    return attend(query[0].to(value.dtype), keys, values), None


def _attend_in_blocks(
    tree: TreeLayout,
    window: int | None,
    dropout: float,
    scale: float | None,
    queries: Tensor,  # (heads, nodes of the pass, width)
    keys: Tensor,  # (all nodes, key heads, width)
    values: Tensor,
) -> Tensor:
    (heads, count, width), key_heads, blocks = queries.shape, keys.shape[1], len(tree.keys)
    repeats = heads // key_heads

    def gathered(rows: Tensor) -> Tensor:
        return rows.index_select(0, tree.keys.view(-1)).view(blocks, -1, *rows.shape[1:]).transpose(1, 2)

    if padding := blocks * tree.block - count:
        queries = torch.nn.functional.pad(queries, (0, 0, 0, padding))
    # Heads that share keys become extra rows of one head, so that the keys are not copied for each.
    queries = queries.unflatten(1, (blocks, tree.block)).transpose(0, 1).reshape(blocks, key_heads, -1, width)
    mask = tree.mask(window, repeats, values.dtype)
    output = torch.nn.functional.scaled_dot_product_attention(
        queries, gathered(keys), gathered(values), attn_mask=mask, dropout_p=dropout, scale=scale
    )
    output = output.unflatten(2, (repeats, tree.block)).permute(0, 3, 1, 2, 4)
    return output.reshape(1, blocks * tree.block, heads, -1)[:, :count]


AttentionInterface.register(IMPLEMENTATION, _attend)
AttentionMaskInterface.register(IMPLEMENTATION, sdpa_mask)
