"""A side model that reads a finished episode and says whether it succeeded. It never sees the reference.

It is a second set of the policy's trained weights, and is asked as the reward `judge` asks with `top: 1`,
`show_reference: false` and `images: 4`. So any project can name it as a model.
"""

from collections.abc import Sequence
from itertools import product
from math import fsum

import torch
from torch import Tensor

from upturn.engines.chatting import chat_renderer, probes_of
from upturn.engines.policy import Policy
from upturn.records import Episode, Turn
from upturn.rewards._judging import case_messages
from upturn.rewards.judge import CRITERIA
from upturn.training.critics.learner import SideModel
from upturn.training.logprobs import logprobs_by_turn

VERIFIER = "verifier"  # Its name among the policy's roles.
IMAGES = 4  # Of an episode's, at most.


def margins(policy: Policy, episodes: Sequence[Episode]) -> list[float]:
    """The log-odds of a success. 0 for an episode that is longer than the model takes."""
    probes = _probes(policy, episodes)
    with policy.wearing(VERIFIER):
        found = logprobs_by_turn(policy, probes)
    return [fsum(found[own[1].id]) - fsum(found[own[0].id]) if own else 0.0 for own in probes]


class Verifier(SideModel):
    def fit(self, groups: Sequence[Sequence[Episode]], *, pairwise: bool) -> dict[str, float]:
        """One step. The loss's slope in each margin is found first, so the passes can be cut anywhere."""
        episodes = [episode for group in groups for episode in group]
        won, tasks = [e.outcome == "success" for e in episodes], [n for n, group in enumerate(groups) for _ in group]
        pairs = [(a, b) for a, b in product(range(len(won)), repeat=2) if tasks[a] == tasks[b] and won[a] > won[b]]
        if not (pairs if pairwise else episodes):
            return {}
        scores = torch.tensor(margins(self.policy, episodes), dtype=torch.float32, requires_grad=True)
        if pairwise:
            better, worse = (scores.index_select(0, side) for side in torch.tensor(pairs).T)
            signed: Tensor = better - worse
        else:
            signed = scores * (2 * torch.tensor(won) - 1)
        loss = -torch.nn.functional.logsigmoid(signed).mean()
        slopes = torch.autograd.grad(loss, scores)[0].tolist()
        probed = zip(_probes(self.policy, episodes), slopes, strict=True)
        self.descend([[(own[0], -slope), (own[1], slope)] for own, slope in probed if own and slope])
        return {"loss": loss.item(), "accuracy": (signed.sign().mean().item() + 1) / 2}


def _probes(policy: Policy, episodes: Sequence[Episode]) -> list[list[Turn]]:
    """For each, the replies that say no and yes."""
    renderer, found = chat_renderer(policy), []
    for number, episode in enumerate(episodes):
        prompt = renderer.opening(case_messages(CRITERIA, {"conversation": episode.conversation}, IMAGES))[1]
        own = probes_of(prompt, [renderer.write(f"SCORE: {grade}") for grade in (0, 1)], str(number))
        found.append(own if policy.network.takes(len(own[0].prompt_ids + own[0].sampled_ids)) else [])
    return found
