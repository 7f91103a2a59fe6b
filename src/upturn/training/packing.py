"""Packs episodes into passes. This is the only place that aligns tokens with positions.

Every turn is a sequence of its own: its prompt, then its sampled ids. A turn that extends another shares its nodes, and
one whose context was rewritten becomes a branch, so each token is trained in the context it was sampled in.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from upturn.engines.attention import Branch, Indices, shared_length
from upturn.images import Image, images_among
from upturn.records import Turn

Turns = Sequence[Turn]  # The trained turns of one episode. They always stay in one pass.
PAD = 0  # Padding follows the real tokens and is never read, so any id will do.


@dataclass(frozen=True)
class Pass:
    """One forward and backward pass. Its targets are the sampled tokens, in order of episode and turn."""

    episodes: list[int]  # Places in the list that was packed.
    ids: Indices  # (1, nodes) for a tree, (rows, length) otherwise.
    branches: list[Branch] | None  # None: padded rows.
    sources: Indices  # (targets,) The position, in flattened `ids`, whose logits predict each target.
    targets: Indices
    temperatures: list[float]
    images: dict[int, Image] = field(default_factory=dict)  # By their tokens, which are never targets.


def pack(episodes: Sequence[Turns], budget: int, *, tree: bool, ranks: int = 1) -> list[Pass]:
    """Cut the episodes into passes of at most `budget` tokens. An episode that is larger gets a pass to itself.

    Several `ranks` compute as many passes at a time, and wait for the longest. So the passes are then made as short as
    they can be without another such round, and those of like length come together.
    """
    sequences = [[np.array(t.prompt_ids + t.sampled_ids[:-1], dtype=np.int64) for t in turns] for turns in episodes]
    present = [index for index, turns in enumerate(episodes) if turns]
    cut, lay_out = (_cut_tree, _as_tree) if tree else (_cut_rows, _as_rows)
    if ranks > 1:

        def count(tokens: int) -> int:
            return sum(1 for _ in cut(sequences, present, tokens))

        most = -(-count(budget) // ranks) * ranks
        budget = bisect_left(range(budget), True, lo=1, key=lambda tokens: count(tokens) <= most)
    passes = []
    for members in cut(sequences, present, budget):
        turns = [turn for index in members for turn in episodes[index]]
        ids, branches, paths = lay_out([sequence for index in members for sequence in sequences[index]])
        sources = np.concatenate([path[len(t.prompt_ids) - 1 :] for path, t in zip(paths, turns, strict=True)])
        targets = np.array([token for turn in turns for token in turn.sampled_ids], dtype=np.int64)
        temperatures = [turn.temperature or 1.0 for turn in turns for _ in turn.sampled_ids]
        shown = (images_among(turn.prompt_ids) for turn in turns) if ids.min() < 0 else ()
        images = {token: image for own in shown for token, image in own.items()}
        passes.append(Pass(members, ids, branches, sources, targets, temperatures, images))
    return sorted(passes, key=lambda own: -own.ids.size) if ranks > 1 else passes


def _key(sequence: Indices) -> bytes:
    """Sorting by this puts sequences in depth-first order: each shares most with the one before."""
    return sequence.tobytes()


def _leaves(sequences: Sequence[Indices]) -> list[Indices]:
    """Those that are not the beginning of another, sorted."""
    ordered = sorted(sequences, key=_key)
    return [a for a, b in zip(ordered, ordered[1:], strict=False) if shared_length(a, b) < len(a)] + ordered[-1:]


def _cut_tree(sequences: list[list[Indices]], present: list[int], budget: int) -> Iterator[list[int]]:
    leaves = {index: _leaves(sequences[index]) for index in present}
    order = sorted(present, key=lambda index: _key(leaves[index][0]))

    def added(index: int, before: Indices) -> int:  # Exact unless contexts were rewritten, and never too low.
        chain = [before, *leaves[index]]
        return sum(len(b) - shared_length(a, b) for a, b in zip(chain, chain[1:], strict=False))

    alone = [added(index, np.empty(0, dtype=np.int64)) for index in order]
    joined = [0, *(added(b, leaves[a][-1]) for a, b in zip(order, order[1:], strict=False))]
    start = 0
    while start < len(order):
        end, size, cuts = start + 1, alone[start], []
        while end < len(order) and size + joined[end] <= budget:
            if size >= budget // 2:
                cuts.append(end)
            size, end = size + joined[end], end + 1
        if end < len(order):  # Cut where the least has to be computed twice, which is between groups.
            end = min([*cuts, end], key=lambda place: (alone[place] - joined[place], -place))
        yield order[start:end]
        start = end


def _as_tree(sequences: list[Indices]) -> tuple[Indices, list[Branch], list[Indices]]:
    paths: list[Indices] = [np.empty(0, dtype=np.int64)] * len(sequences)
    ids, branches, count = [], [], 0
    before = path = np.empty(0, dtype=np.int64)
    for index in sorted(range(len(sequences)), key=lambda index: _key(sequences[index])):
        sequence = sequences[index]
        shared = shared_length(before, sequence)
        path = paths[index] = np.concatenate([path[:shared], np.arange(count, count + len(sequence) - shared)])
        if shared < len(sequence):
            ids.append(sequence[shared:])
            branches.append(Branch(path, shared))
        before, count = sequence, count + len(sequence) - shared
    return np.concatenate(ids)[None], branches, paths


def _cut_rows(sequences: list[list[Indices]], present: list[int], budget: int) -> Iterator[list[int]]:
    rows = {index: {_key(leaf): len(leaf) for leaf in _leaves(sequences[index])} for index in present}
    members: list[int] = []
    held: dict[bytes, int] = {}
    # Episodes of like length go together, to waste little on padding; equal ones meet, and share a row.
    for index in sorted(present, key=lambda index: (max(rows[index].values()), list(rows[index]))):
        grown = held | rows[index]
        if members and len(grown) > len(held) and len(grown) * max(grown.values()) > budget:
            yield members
            members, grown = [], rows[index]
        members.append(index)
        held = grown
    if members:
        yield members


def _as_rows(sequences: list[Indices]) -> tuple[Indices, None, list[Indices]]:
    leaves = _leaves(sequences)
    ids = np.full((len(leaves), max(map(len, leaves))), PAD, dtype=np.int64)
    for row, leaf in enumerate(leaves):
        ids[row, : len(leaf)] = leaf
    keys = [_key(leaf) for leaf in leaves]
    rows = [bisect_left(keys, _key(sequence)) for sequence in sequences]
    return ids, None, [row * ids.shape[1] + np.arange(len(s)) for row, s in zip(rows, sequences, strict=True)]
