"""The policy-gradient update: from advantages to one optimizer step."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite

import torch
from torch import Tensor

from upturn.credit import Advantages
from upturn.engines.policy import Policy
from upturn.errors import Diverged, UpturnError
from upturn.records import Episode
from upturn.settings import RlSettings
from upturn.training.logprobs import target_logprobs
from upturn.training.losses import MAX_LOG_RATIO, LossTerm, Tokens
from upturn.training.optimizers import make_optimizer
from upturn.training.packing import Pass, pack

FINAL_RATE_SHARE = 0.1


@dataclass(frozen=True)
class Credited:
    episode: Episode
    advantages: tuple[float, ...]  # One a turn.


def credited_episodes(groups: Sequence[Advantages]) -> list[Credited]:
    return [
        Credited(episode, group.by_episode[episode.id])
        for group in groups
        for episode in group.group.episodes
        if episode.id in group.by_episode and episode.turns
    ]


class Trainer:
    def __init__(
        self,
        policy: Policy,
        terms: Mapping[str, LossTerm],
        settings: RlSettings,
        reference: Mapping[str, Tensor] | None = None,
        importance_cap: float | None = None,
    ) -> None:
        """Give an `importance_cap` if the sampler's arithmetic is not the trainer's."""
        self.importance_cap = importance_cap
        self.policy, self.terms, self.settings, self.reference = policy, terms, settings, reference
        self.optimizer = make_optimizer(settings.optimizer, policy.weights().values(), settings.learning_rate)

    def learning_rate(self, step: int) -> float:
        """A linear warm-up and decay, over lengths of their own, so that adding rounds changes no earlier step."""
        rl = self.settings
        warm = min(1.0, (step + 1) / (rl.warmup_steps + 1))
        decayed = min(1.0, step / rl.decay_steps) if rl.decay_steps else 0.0
        return rl.learning_rate * warm * (1 - (1 - FINAL_RATE_SHARE) * decayed)

    def step(self, episodes: Sequence[Credited]) -> dict[str, float]:
        metrics = self.accumulate(episodes)
        rate = metrics["learning_rate"] = self.learning_rate(self.policy.version)
        if metrics["tokens/trained"]:  # With no gradient, Adam would still move the weights along its momentum.
            norm = torch.nn.utils.clip_grad_norm_(self.policy.weights().values(), self.settings.max_grad_norm)
            if not (norm.isfinite() and all(isfinite(value) for value in metrics.values())):
                self.optimizer.zero_grad()
                raise Diverged("the loss or its gradient is not finite; lower rl.learning_rate or use fp32")
            metrics["grad_norm"] = float(norm)
            self.optimizer.param_groups[0]["lr"] = rate
            self.optimizer.step()
        self.optimizer.zero_grad()
        self.policy.version += 1
        return metrics

    def accumulate(self, episodes: Sequence[Credited]) -> dict[str, float]:
        """Add the gradient of the loss to the weights. Denominators are fixed before anything is skipped or cut."""
        totals = len(episodes), sum(entry.episode.sampled_tokens for entry in episodes)
        skip = all(term.scales_with_advantage for term in self.terms.values())
        useful = [entry for entry in episodes if not skip or any(entry.advantages)]
        network = self.policy.network
        turns = [entry.episode.turns for entry in useful]
        passes = pack(turns, self.policy.settings.pass_tokens, tree=network.flat_reason is None)

        metrics: Counter[str] = Counter()
        sums: Counter[str] = Counter()
        for batch, reference in zip(passes, self._reference_logprobs(passes), strict=True):
            members = [useful[index] for index in batch.episodes]
            tokens = _tokens(members, target_logprobs(network, batch), reference)
            sizes = [entry.episode.sampled_tokens for entry in members]
            tokens, weights, figures = self._corrected(tokens)
            losses = {}
            for name, term in self.terms.items():
                per_token, logged = term(tokens)
                shares = [share for size in sizes for share in [term.share(size, *totals)] * size]
                losses[f"loss/{name}"] = (per_token * weights * per_token.new_tensor(shares)).sum()
                figures |= logged
            torch.stack(list(losses.values())).sum().backward()
            metrics.update({name: loss.item() for name, loss in losses.items()})
            sums.update({name: values.sum().item() for name, values in figures.items()})

        trained = sum(len(batch.targets) for batch in passes)
        return {
            **metrics,
            **{name: total / trained for name, total in sums.items()},
            "tokens/trained": trained,
            "tokens/no_advantage": totals[1] - trained,
            "tokens/computed": sum(batch.ids.size for batch in passes),
        }

    def _corrected(self, tokens: Tokens) -> tuple[Tokens, Tensor | float, dict[str, Tensor]]:
        """Truncated importance weights make up for the sampler's gap, which then does not count towards clipping."""
        own = tokens.logprobs.detach()
        gap = (own - tokens.old_logprobs).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO)
        figures = {"sampler_gap": gap.abs(), "sampler_kl": gap.expm1() - gap}
        if (cap := self.importance_cap) is None:
            return tokens, 1.0, figures
        figures["truncated_share"] = (gap.exp() > cap).float()
        return replace(tokens, old_logprobs=own), gap.exp().clamp(max=cap), figures

    def _reference_logprobs(self, passes: list[Pass]) -> Sequence[Tensor | None]:
        if self.reference is None:
            return [None] * len(passes)
        with torch.no_grad(), self.policy.holding(self.reference):
            return [target_logprobs(self.policy.network, batch) for batch in passes]


def _tokens(members: list[Credited], logprobs: Tensor, reference: Tensor | None) -> Tokens:
    sampled: list[float] = []
    advantages: list[float] = []
    for entry in members:
        for turn, advantage in zip(entry.episode.turns, entry.advantages, strict=True):
            if turn.logprobs is None:
                raise UpturnError(f"turn {turn.id} was not sampled from a model, so it has no policy gradient")
            sampled += turn.logprobs
            advantages += [advantage] * len(turn.logprobs)
    return Tokens(logprobs, logprobs.new_tensor(sampled), logprobs.new_tensor(advantages), reference)
