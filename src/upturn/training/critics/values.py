"""Value functions, and their regression on the targets that an estimator sets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from math import nan
from pathlib import Path
from random import Random
from statistics import fmean, pvariance

import torch
from torch import Tensor

from upturn.credit import Advantages, TurnCredit
from upturn.records import Episode, Turn
from upturn.scores import Column
from upturn.training.batches import shuffled_batches
from upturn.training.context import Context
from upturn.training.critics.learner import Body, Heads
from upturn.training.logprobs import by_turn, computed, passes_of, target_states

TOKEN_VALUES = "token_values"  # Every other column has one value for a turn: that of the state before the reply.
Goals = Mapping[tuple[str, str], Tensor]  # By the ids of episode and turn: (tokens, columns, [target, old value]).


def value_loss(values: Tensor, old: Tensor, targets: Tensor, clip: float) -> Tensor:
    """PPO's. A value that has moved by `clip` towards its target is not pushed further in the same step."""
    held = old + (values - old).clamp(-clip, clip)
    return 0.5 * (values - targets).square().maximum((held - targets).square())


class Values(ABC):
    columns: Sequence[str]

    @abstractmethod
    def read(self, episodes: Sequence[Episode]) -> dict[str, Column]: ...

    @abstractmethod
    def _outputs(self, episodes: Sequence[Episode]) -> Iterator[tuple[Sequence[Episode], Tensor]]:
        """Some of the episodes at a time, with (tokens, columns). The caller goes backwards through each at once."""

    @abstractmethod
    def _step(self) -> None: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> None: ...

    def fit(
        self, groups: Sequence[Advantages], epochs: int, batches: int, clip: float, rng: Random
    ) -> dict[str, float]:
        goals = {
            (episode.id, turn.id): self._goal(credited, episode, place, turn)
            for credited in groups
            for episode in credited.episodes
            for place, turn in enumerate(episode.turns)
        }
        if not goals:
            return {}
        members = [credited.episodes for credited in groups]
        losses = [self._descend(b, goals, clip) for _ in range(epochs) for b in shuffled_batches(members, batches, rng)]
        every = torch.cat(list(goals.values())).flatten(0, 1)
        targets, old = every[~every[:, 0].isnan()].T
        metrics = {"loss": fmean(losses), "mean_value": float(old.mean())}
        if variance := pvariance(targets.tolist()):  # Of values that were given before these episodes were learnt.
            metrics["explained_variance"] = 1 - pvariance((targets - old).tolist()) / variance
        return metrics

    def _goal(self, credited: Advantages, episode: Episode, place: int, turn: Turn) -> Tensor:
        goal = torch.full((len(turn.sampled_ids), len(self.columns), 2), nan, dtype=torch.float32)
        for index, column in enumerate(self.columns):
            target: TurnCredit = credited.targets[column][episode.id][place] if column in credited.targets else None
            if target is not None:
                pairs = goal.new_tensor(
                    [target if isinstance(target, tuple) else (target,), credited.group.columns[column][turn.id]]
                )
                goal[: pairs.shape[1], index] = pairs.T
        return goal

    def _descend(self, episodes: Sequence[Episode], goals: Goals, clip: float) -> float:
        """Each column's loss is a mean over the whole batch's targets."""

        def goals_of(some: Sequence[Episode]) -> Tensor:
            return torch.cat([goals[episode.id, turn.id] for episode in some for turn in episode.turns])

        counts, total = (~goals_of(episodes)[..., 0].isnan()).sum(0).clamp(min=1), 0.0
        for members, values in self._outputs(episodes):
            targets, old = goals_of(members).to(values.device).unbind(-1)
            losses = value_loss(values, old.nan_to_num(), targets.nan_to_num(), clip) * ~targets.isnan()
            (loss := (losses / counts.to(values.device)).sum()).backward()
            total += loss.item()
        self._step()
        return total


class ModelValues(Values):
    """The language model with weights of its own, and a head for each column."""

    def __init__(self, columns: Sequence[str], rate: float | None, head_rate: float, context: Context) -> None:
        self.columns, self.policy = columns, context.policy
        self.body, self.heads = Body(context, rate), Heads(len(columns), head_rate, context)

    def read(self, episodes: Sequence[Episode]) -> dict[str, Column]:
        with self.body.worn():
            found = by_turn(self.policy, [episode.turns for episode in episodes], target_states, self.heads)
        return {
            column: {
                name: tuple(row[n] for row in rows[: None if column == TOKEN_VALUES else 1])
                for name, rows in found.items()
            }
            for n, column in enumerate(self.columns)
        }

    def _outputs(self, episodes: Sequence[Episode]) -> Iterator[tuple[Sequence[Episode], Tensor]]:
        with self.body.worn():
            passes = passes_of(self.policy, [episode.turns for episode in episodes])
            for batch, states in computed(self.policy, passes, target_states):
                yield [episodes[index] for index in batch.episodes], self.heads(states)

    def _step(self) -> None:
        self.body.step()
        self.heads.step()

    def save(self, folder: Path) -> None:
        self.body.save(folder / "body")
        self.heads.save(folder / "heads")

    def load(self, folder: Path) -> None:
        self.body.load(folder / "body")
        self.heads.load(folder / "heads")
