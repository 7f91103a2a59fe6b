"""A critic that is shown the task's reference, and learns from pairs of better and worse episodes (SWEET-RL)."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from statistics import fmean

import torch
from torch import Tensor

from upturn.estimates import TOLERANCE
from upturn.records import Episode, Task, Turn, common_length
from upturn.scores import Column, ScoredGroup
from upturn.tools import clipped
from upturn.training.context import Context
from upturn.training.critics.learner import Body
from upturn.training.logprobs import logprobs_by_turn
from upturn.wrappers import with_instruction


def preference_loss(better: Tensor, worse: Tensor, beta: float) -> Tensor:
    return -torch.nn.functional.logsigmoid(beta * (better - worse)).mean()


class Preferences(Body):
    """A turn's score is the mean over its tokens of the critic's log-probability less that of the starting policy."""

    def __init__(self, context: Context, rate: float | None, shown_chars: int) -> None:
        super().__init__(context, rate)
        self.context, self.shown_chars = context, shown_chars

    def read(self, groups: Sequence[ScoredGroup]) -> Column:
        turns = [self._informed(group.task, episode) for group in groups for episode in group.episodes]
        with self.worn():
            own = logprobs_by_turn(self.policy, turns)
        with self.policy.holding(self.context.start_weights):
            start = logprobs_by_turn(self.policy, turns)
        return {name: (fmean(own[name]) - fmean(start[name]),) for name in own}

    def fit(self, groups: Sequence[ScoredGroup], beta: float) -> dict[str, float]:
        """One step, from the scores that `read` gave. So the loss's slope in each is known before any pass is cut."""
        played = [(group.task, episode) for group in groups for episode in group.episodes]
        place = {episode.id: number for number, (_, episode) in enumerate(played)}
        pairs = [
            (place[a.id], place[b.id])
            for group in groups
            for (a, high), (b, low) in permutations(zip(group.episodes, group.rewards, strict=True), 2)
            if high > low + TOLERANCE
        ]
        if not pairs:
            return {}
        totals = [sum(row) for group in groups for row in group.by_turn("turn_scores")]
        sums = torch.tensor(totals, dtype=torch.float32, requires_grad=True)
        better, worse = (sums.index_select(0, side) for side in torch.tensor(pairs).T)
        loss = preference_loss(better, worse, beta)
        slopes = torch.autograd.grad(loss, sums)[0].tolist()
        sloped = ((self._informed(*pair), slope) for pair, slope in zip(played, slopes, strict=True) if slope)
        self.descend([[(turn, slope / len(turn.sampled_ids)) for turn in turns] for turns, slope in sloped])
        return {"loss": loss.item(), "accuracy": ((better - worse).sign().mean().item() + 1) / 2}

    def _informed(self, task: Task, episode: Episode) -> list[Turn]:
        """The turns, after an opening that holds the reference."""
        if not episode.turns:
            return []
        text = task.reference if isinstance(task.reference, str) else json.dumps(task.reference, ensure_ascii=False)
        opening = with_instruction(list(episode.opening), f"Reference: {clipped(text, self.shown_chars)}")
        # Only the difference is put into the real prompt, which may also hold the tools' schemas.
        bare, informed = (self.context.runner.renderer.opening(own)[1] for own in (episode.opening, opening))
        start = common_length(bare, informed)
        added = informed[start : len(informed) - common_length(bare[start:][::-1], informed[start:][::-1])]
        at = min(start, common_length(bare, episode.turns[0].prompt_ids))
        return [
            replace(turn, prompt_ids=turn.prompt_ids[:at] + added + turn.prompt_ids[at:], temperature=1.0)
            for turn in episode.turns
        ]
