"""Twin Q and V functions of whole replies, with slowly following copies, fitted by temporal differences (ArCHer)."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor

from upturn.records import Turn
from upturn.training.context import Context
from upturn.training.critics.learner import Body, Heads
from upturn.training.logprobs import by_turn, computed, passes_of, target_states
from upturn.training.tensors import load_tensors, save_tensors

Q, V = slice(0, 2), slice(2, 4)  # Of the heads. Q is read at the end of a reply, and V before it.
Episodes = Sequence[Sequence[Turn]]


class Twins:
    def __init__(self, rate: float | None, head_rate: float, context: Context) -> None:
        self.policy = context.policy
        self.body, self.heads = Body(context, rate), Heads(4, head_rate, context)
        self.learners = {"body": self.body, "heads": self.heads}
        self.targets = {
            name: {key: weight.detach().clone() for key, weight in learner.weights.items()}
            for name, learner in self.learners.items()
        }

    def read(self, episodes: Episodes, *, target: bool = False) -> dict[str, Tensor]:
        """Q1, Q2, V1 and V2, by the turn's id."""
        other: Mapping[str, Mapping[str, Tensor]] = self.targets if target else {}
        with self.body.worn(other.get("body")):
            found = by_turn(self.policy, episodes, target_states, lambda states: self.heads(states, other.get("heads")))
        return {name: torch.tensor([*rows[-1][Q], *rows[0][V]], dtype=torch.float32) for name, rows in found.items()}

    def advantages(self, episodes: Episodes) -> list[tuple[float, ...]]:
        values = self.read(episodes)
        return [tuple(float(values[t.id][Q].min() - values[t.id][V].min()) for t in turns) for turns in episodes]

    def goals(
        self, stored: Episodes, rewards: Sequence[Sequence[float]], fresh: Episodes, discount: float
    ) -> list[Tensor]:
        """(turns, 4) for each episode. Q aims at the reward and the next V, and V at the Q of the `fresh` reply."""
        slow = self.read([[*old, *new] for old, new in zip(stored, fresh, strict=True)], target=True)
        goals = []
        for old, own, new in zip(stored, rewards, fresh, strict=True):
            later = torch.stack([*(slow[turn.id][V] for turn in old[1:]), torch.zeros(2, dtype=torch.float32)])
            replies = torch.stack([slow[turn.id][Q] for turn in new])
            goals.append(torch.cat([later.new_tensor(own)[:, None] + discount * later, replies], dim=1))
        return goals

    def fit(self, stored: Episodes, goals: Sequence[Tensor], target_rate: float) -> float:
        count, total = sum(map(len, stored)), 0.0
        with self.body.worn():
            for batch, states in computed(self.policy, passes_of(self.policy, stored), target_states):
                outputs = self.heads(states)
                sizes = [len(turn.sampled_ids) for index in batch.episodes for turn in stored[index]]
                bounds = torch.tensor([0, *accumulate(sizes)], device=outputs.device)
                ends, starts = outputs.index_select(0, bounds[1:] - 1), outputs.index_select(0, bounds[:-1])
                wanted = torch.cat([goals[index] for index in batch.episodes]).to(outputs.device)
                (loss := (torch.cat([ends[:, Q], starts[:, V]], dim=1) - wanted).square().sum() / count).backward()
                total += loss.item()
        for name, learner in self.learners.items():
            learner.step()
            for key, weight in learner.weights.items():
                self.targets[name][key].lerp_(weight.detach(), target_rate)
        return total

    def save(self, folder: Path) -> None:
        for name, learner in self.learners.items():
            learner.save(folder / name)
            save_tensors(folder / name / "target.safetensors", self.targets[name])

    def load(self, folder: Path) -> None:
        for name, learner in self.learners.items():
            learner.load(folder / name)
            load_tensors(folder / name / "target.safetensors", self.targets[name])
