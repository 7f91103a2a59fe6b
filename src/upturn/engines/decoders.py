"""Two ways to advance many sequences by a token: as one prefix tree, or as padded rows."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from upturn.engines.attention import Branch, Indices, KeyValueStore, Piece, TreeLayout
from upturn.engines.network import Network
from upturn.images import Image, images_among
from upturn.records import Ids

States = tuple[Tensor, list[int]]  # Distinct last hidden states, and which of them each sequence has.
ROOT = -1


class Decoder(Protocol):
    @property
    def size(self) -> int:
        """The tokens that it keeps for later sequences."""

    def begin(self, prompts: Sequence[Ids]) -> States:
        """Start on new sequences, which come sorted."""

    def extend(self, kept: list[int], tokens: list[int]) -> States:
        """Go on with the sequences at the places `kept`, each longer by its token."""


class TreeDecoder:
    """Computes each distinct prefix once, and remembers it from turn to turn."""

    def __init__(self, network: Network, pass_tokens: int) -> None:
        self.network, self.pass_tokens = network, pass_tokens
        self._store = KeyValueStore()
        self._children: dict[tuple[int, int], int] = {}  # (node, token) -> node
        self._tokens = array("q")
        self._images: dict[int, Image] = {}
        self._states = torch.empty(0)
        self._paths: list[Indices] = []

    @property
    def size(self) -> int:
        return len(self._tokens)

    def begin(self, prompts: Sequence[Ids]) -> States:
        self._images = _images_in(prompts)
        return self._grow([np.empty(0, dtype=np.int64)] * len(prompts), prompts)

    def extend(self, kept: list[int], tokens: list[int]) -> States:
        return self._grow([self._paths[place] for place in kept], [(token,) for token in tokens])

    def _grow(self, paths: list[Indices], additions: Sequence[Ids]) -> States:
        self._paths, branches = [], []
        for path, tokens in zip(paths, additions, strict=True):
            node, known, walked = int(path[-1]) if len(path) else ROOT, len(self._tokens), []
            for token in tokens:
                node = self._children.setdefault((node, token), len(self._tokens))
                if node == len(self._tokens):
                    self._tokens.append(token)
                walked.append(node)
            self._paths.append(np.concatenate([path, walked]))
            if fresh := len(self._tokens) - known:
                branches.append(Branch(self._paths[-1], len(self._paths[-1]) - fresh))
        every = np.array(self._tokens if self._images else ())
        for part in _passes(branches, self.pass_tokens):
            layout = TreeLayout(part, self.network.device, self._store)
            ids = np.array(self._tokens[layout.size - len(layout.nodes) : layout.size])[None]
            pieces = (Piece(every[branch.path], branch.start) for branch in part)
            states = self.network.tree_states(layout, **self.network.inputs(ids, pieces, self._images))
            self._states = self._store.write("states", layout.nodes, layout.size, states)
        ends, end_of = np.unique([path[-1] for path in self._paths], return_inverse=True)
        return self._states[torch.from_numpy(ends).to(self.network.device)], end_of.tolist()


def _images_in(prompts: Sequence[Ids]) -> dict[int, Image]:
    return {token: image for prompt in prompts for token, image in images_among(prompt).items()}


def _passes(branches: list[Branch], budget: int) -> Iterator[list[Branch]]:
    part: list[Branch] = []
    room = budget
    for branch in branches:
        start = branch.start
        while start < len(branch.path):
            end = min(len(branch.path), start + room)
            part.append(Branch(branch.path[:end], start))
            room, start = room - (end - start), end
            if not room:
                yield part
                part, room = [], budget
    if part:
        yield part


class FlatDecoder:
    """For models that cannot take a tree. Equal sequences share a row, and finished rows leave the batch.

    Such a model's cache may hold recurrent state, which cannot be cut back, so each turn reads its prompt anew.
    """

    size = 0

    def __init__(self, network: Network, pass_tokens: int) -> None:
        self.network, self.pass_tokens = network, pass_tokens
        self._cache: Any = None
        self._mask = torch.empty(0)
        self._shifts: Tensor | None = None  # (3, rows, tokens) Of the last pass's positions, by the images before them.
        self._row_of: list[int] = []

    def begin(self, prompts: Sequence[Ids]) -> States:
        rows = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
        self._row_of, self._cache = [rows[prompt] for prompt in prompts], None
        width, device = max(map(len, rows)), self.network.device
        ids = np.array([(0,) * (width - len(prompt)) + prompt for prompt in rows], dtype=np.int64)
        self._mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in rows], device=device)
        inputs = self.network.inputs(ids, map(Piece, ids), _images_in(prompts))
        self._shifts = inputs.pop("shifts", None)
        return self._forward(width, **inputs)

    def extend(self, kept: list[int], tokens: list[int]) -> States:
        steps = [(self._row_of[place], token) for place, token in zip(kept, tokens, strict=True)]
        rows = {step: row for row, step in enumerate(dict.fromkeys(steps))}
        self._row_of = [rows[step] for step in steps]
        sources, ids = torch.tensor(list(rows), device=self.network.device).T
        if sources.tolist() != list(range(len(self._mask))):
            self._cache.reorder_cache(sources)
        self._mask = torch.nn.functional.pad(self._mask[sources], (0, 1), value=1)
        self._shifts = None if self._shifts is None else self._shifts[:, sources, -1:]
        return self._forward(1, input_ids=ids[:, None])

    def _forward(self, count: int, **inputs: Any) -> States:
        positions = (self._mask.cumsum(-1) - 1).clamp(min=0)[:, -count:]
        positions = positions if self._shifts is None else positions + self._shifts
        output = self.network.body(
            **inputs, attention_mask=self._mask, position_ids=positions, cache=self._cache, use_cache=True
        )
        self._cache = output.cache
        return output.last_hidden_state[:, -1], self._row_of
