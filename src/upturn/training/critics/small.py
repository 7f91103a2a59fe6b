"""A value function that is no language model: two layers over what the policy was last shown."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor

from upturn.hashing import seed_of
from upturn.records import Episode
from upturn.scores import Column
from upturn.training.context import Context
from upturn.training.critics.learner import Learner
from upturn.training.critics.values import Values

BUCKETS = 4093  # A prime, into which features are hashed.
MIXER = 1_000_003


class SmallValues(Values):
    """It sees the turn's number, and the single and neighbouring ids at the end of the prompt."""

    columns = ("turn_values",)

    def __init__(self, window: int, width: int, rate: float, context: Context) -> None:
        generator = torch.Generator().manual_seed(seed_of(context.settings.seed, "small critic"))
        first = torch.randn(width, BUCKETS, generator=generator, dtype=torch.float32)
        weights = {"first": first, "second": first.new_zeros(1, width), "bias": first.new_zeros(1)}
        self.window, self.learner = window, Learner(weights, "adamw", rate, context)

    def read(self, episodes: Sequence[Episode]) -> dict[str, Column]:
        with torch.no_grad():
            values = self._of_turns(episodes)[:, 0].tolist()
        names = [turn.id for episode in episodes for turn in episode.turns]
        return {"turn_values": {name: (value,) for name, value in zip(names, values, strict=True)}}

    def _outputs(self, episodes: Sequence[Episode]) -> Iterator[tuple[Sequence[Episode], Tensor]]:
        values = self._of_turns(episodes)
        sizes = [len(turn.sampled_ids) for episode in episodes for turn in episode.turns]
        yield episodes, values.repeat_interleave(torch.tensor(sizes, device=values.device), dim=0)

    def _of_turns(self, episodes: Sequence[Episode]) -> Tensor:
        """(turns, 1)"""
        numbered = [pair for episode in episodes for pair in enumerate(episode.turns)]
        features, weights = torch.zeros(len(numbered), BUCKETS, dtype=torch.float32), self.learner.weights
        for row, (number, turn) in zip(features, numbered, strict=True):
            ids = turn.prompt_ids[-self.window :]
            row[[key % BUCKETS for key in (-1 - number, *ids, *((a + 1) * MIXER + b for a, b in pairwise(ids)))]] = 1
        features = torch.nn.functional.normalize(features).to(weights["first"].device)
        hidden = torch.nn.functional.linear(features, weights["first"]).relu()
        return torch.nn.functional.linear(hidden / hidden.shape[1] ** 0.5, weights["second"], weights["bias"])

    def _step(self) -> None:
        self.learner.step()

    def save(self, folder: Path) -> None:
        self.learner.save(folder)

    def load(self, folder: Path) -> None:
        self.learner.load(folder)
