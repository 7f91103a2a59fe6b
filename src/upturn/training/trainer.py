"""The policy's gradient and optimizer: from advantages to new weights."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import isfinite, nan
from statistics import fmean

import torch
from torch import Tensor

from upturn.credit import Credited
from upturn.engines.policy import Policy
from upturn.errors import Diverged
from upturn.records import Turn
from upturn.scores import Column
from upturn.settings import RlSettings
from upturn.training.logprobs import (
    Figures,
    Read,
    computed,
    logprobs_by_turn,
    passes_of,
    target_figures,
    target_logprobs,
)
from upturn.training.losses import MAX_LOG_RATIO, LossTerm, Tokens
from upturn.training.optimizers import clip_gradient, optimizer_for
from upturn.training.packing import Pass
from upturn.training.tokens import detached, for_each_token, laid_out, of_term, rows_of

FINAL_RATE_SHARE = 0.1
Batch = Sequence[Credited]  # What one optimizer step is taken on.


class Trainer:
    def __init__(
        self,
        policy: Policy,
        terms: Mapping[str, LossTerm],
        settings: RlSettings,
        reference: Mapping[str, Tensor] | None = None,
        importance_cap: float | None = None,
        replay_cap: float | None = None,
        rates: Mapping[str, float] | None = None,
        staleness: int = 0,
    ) -> None:
        """Give an `importance_cap` if the sampler's arithmetic is not the trainer's.

        `replay_cap` is the same for the turns of earlier policies. With none, they count as if they were fresh,
        but for those at most `staleness` updates old, to which `importance_cap` then applies.
        `rates` has multiples of the learning rate: for each role that trains its own weights, and as "" the policy's.
        """
        self.importance_cap, self.replay_cap, self.staleness = importance_cap, replay_cap, staleness
        self.policy, self.terms, self.settings, self.reference = policy, terms, settings, reference
        self.rates = {"": 1.0, **(rates or {})}
        self.optimizers = {
            name: optimizer_for(settings.optimizer, policy.weights(), settings.learning_rate, policy)
            for name in self.rates
        }
        self.spent = 0.0  # The share of a budget of tokens that earlier steps have sampled.
        self._seen: dict[str, list[Tokens]] = defaultdict(list)

    def learning_rate(self, step: int) -> float:
        """A linear warm-up and decay, over lengths of their own, so that adding rounds changes no earlier step."""
        rl = self.settings
        warm = min(1.0, (step + 1) / (rl.warmup_steps + 1))
        decayed = min(1.0, max(step / rl.decay_steps if rl.decay_steps else 0.0, self.spent))
        return rl.learning_rate * warm * (1 - (1 - FINAL_RATE_SHARE) * decayed)

    def step(self, episodes: Batch) -> dict[str, float]:
        return self.train([[episodes]])

    def train(
        self, epochs: Sequence[Sequence[Batch]], weighed: Callable[[Batch], Batch] = lambda batch: batch
    ) -> dict[str, float]:
        """One RL step, with an optimizer step for each batch. Every epoch holds the same episodes.

        `weighed` is called just before a batch's turn, for advantages that depend on the weights as they then are.
        """
        rate = self.learning_rate(self.policy.version)
        before = self._before([entry for batch in epochs[0] for entry in batch]) if sum(map(len, epochs)) > 1 else None

        def descend(batches: Sequence[Batch]) -> list[dict[str, float]]:
            shares = (share for batch in batches for share in self._by_owner(weighed(batch)).items())
            return [self._descend(owner, own, before, rate) for owner, own in shares]

        self._seen.clear()
        taken = descend(epochs[0])
        seen = {name: list(passes) for name, passes in self._seen.items()}
        counts = {key: sum(figures[key] for figures in taken) for key in ("tokens/trained", "tokens/no_advantage")}
        taken += descend([batch for epoch in epochs[1:] for batch in epoch])
        for name, term in self.terms.items():
            term.observe(seen.get(name, []))
        self.policy.version += 1

        metrics = {key: fmean(f[key] for f in taken if key in f) for key in dict.fromkeys(k for f in taken for k in f)}
        # Only the first batch that moved the weights met those that the sampler had.
        first = next((figures for figures in taken if figures["tokens/trained"]), {})
        metrics = {key: value for key, value in metrics.items() if not key.startswith("sampler_")}
        metrics |= {key: value for key, value in first.items() if key.startswith("sampler_")}
        return metrics | counts | {"tokens/computed": sum(f["tokens/computed"] for f in taken), "learning_rate": rate}

    def accumulate(self, episodes: Batch, before: Column | None = None) -> dict[str, float]:
        """Add the gradient of the loss to the weights. `before` has its own log-probabilities, if they have moved."""
        rows = rows_of(episodes, self.terms)
        passes = passes_of(self.policy, [[row.turn for row in own] for own in rows])
        needs = {need for term in self.terms.values() for need in term.needs}
        metrics: Counter[str] = Counter()
        sums: dict[str, float] = defaultdict(float)
        sizes: Counter[str] = Counter()
        like = torch.empty(0, dtype=torch.float32, device=self.policy.network.device)

        def reading(batch: Pass) -> Read[Figures]:
            flat = [row for index in batch.episodes for row in rows[index]]
            top_ids = laid_out(flat, "_top_ids", like.cpu()) if "teacher_top" in needs else None
            return partial(target_figures, entropy="entropy" in needs, others=top_ids)

        references = iter(self._reference_logprobs(passes))
        for batch, (logprobs, entropies, top, _) in computed(self.policy, passes, [*map(reading, passes)]):
            members, reference = [rows[index] for index in batch.episodes], next(references)
            flat = [row for own in members for row in own]
            old, weights, figures = self._corrected([row.turn for row in flat], logprobs.detach(), before)
            optional = {"reference_logprobs": reference, "entropies": entropies, "top": top}
            if "teacher_logprobs" in needs:
                optional["teacher_logprobs"] = laid_out(flat, "teacher_logprobs", like)[:, 0]
            if "teacher_top" in needs:
                optional["teacher_top"] = laid_out(flat, "_teacher_top", like)
            columns = {"logprobs": logprobs, "old_logprobs": old, **for_each_token(members, logprobs)}
            columns |= {key: column for key, column in optional.items() if column is not None}
            losses = {}
            for name, term in self.terms.items():
                tokens, shares = of_term(name, flat, columns, weights)
                if len(shares):
                    per_token, logged = term(tokens)
                    losses[f"loss/{name}"] = (per_token * shares).sum()
                    figures += logged.items()
                    self._seen[name].append(detached(tokens))
            torch.stack(list(losses.values())).sum().backward()
            metrics.update({name: loss.item() for name, loss in losses.items()})
            for name, values in figures:
                sums[name], sizes[name] = sums[name] + values.sum().item(), sizes[name] + len(values)

        trained = sum(len(batch.targets) for batch in passes)
        return {
            **metrics,
            **{name: total / sizes[name] for name, total in sums.items() if sizes[name]},
            "tokens/trained": trained,
            "tokens/no_advantage": sum(entry.episode.sampled_tokens for entry in episodes) - trained,
            "tokens/computed": sum(batch.ids.size for batch in passes),
        }

    def _by_owner(self, batch: Batch) -> dict[str, Batch]:
        """Each set of weights learns from its own turns, as if there were no others."""
        if len(self.rates) == 1:
            return {"": batch}
        shares: dict[str, Batch] = {}
        for owner in self.rates:
            own = (e.with_turns(lambda turn: owner == (turn.role if turn.role in self.rates else "")) for e in batch)  # noqa: B023
            shares[owner] = [entry for entry in own if entry.episode.turns]
        return shares

    def _before(self, episodes: Batch) -> Column:
        """The log-probabilities now, of the turns for which they are not the sampler's."""
        found: dict[str, tuple[float, ...]] = {}
        terms = {name: term for name, term in self.terms.items() if term.is_on_policy}
        for owner, own in self._by_owner(episodes).items():
            turns = [[row.turn for row in rows] for rows in rows_of(own, terms)]
            with self.policy.wearing(owner):
                found |= logprobs_by_turn(self.policy, [some for some in turns if not all(map(self._is_exact, some))])
        return found

    def _descend(self, owner: str, batch: Batch, before: Column | None, rate: float) -> dict[str, float]:
        with self.policy.wearing(owner):
            return self._step(self.optimizers[owner], self.accumulate(batch, before), rate * self.rates[owner])

    def _step(self, optimizer: torch.optim.Optimizer, metrics: dict[str, float], rate: float) -> dict[str, float]:
        if metrics["tokens/trained"]:  # With no gradient, Adam would still move the weights along its momentum.
            norm = clip_gradient(optimizer, self.settings.max_grad_norm)
            if not (norm.isfinite() and all(isfinite(value) for value in metrics.values())):
                optimizer.zero_grad()
                raise Diverged("the loss or its gradient is not finite; lower rl.learning_rate or use fp32")
            metrics["grad_norm"] = float(norm)
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        optimizer.zero_grad()
        return metrics

    def _is_fresh(self, turn: Turn) -> bool:
        return turn.policy_version == self.policy.version

    def _is_recent(self, turn: Turn) -> bool:
        return turn.policy_version is not None and 0 <= self.policy.version - turn.policy_version <= self.staleness

    def _is_exact(self, turn: Turn) -> bool:
        """Whether the sampler's log-probabilities are the trainer's before this step."""
        return self.importance_cap is None and self._is_fresh(turn)

    def _corrected(
        self, turns: Sequence[Turn], now: Tensor, before: Column | None
    ) -> tuple[Tensor, Tensor, list[tuple[str, Tensor]]]:
        """The old log-probabilities, and truncated importance weights for a gap, which so is not clipped."""

        def filled(known: Column) -> Tensor:
            """A written turn has none, and is taken as it is now."""
            rows = (known.get(turn.id) or turn.logprobs or (nan,) * len(turn.sampled_ids) for turn in turns)
            values = now.new_tensor([value for row in rows for value in row])
            return now.where(values.isnan(), values)

        sampled, own = filled({}), now if before is None else filled(before)
        fresh = now.new_tensor([self._is_fresh(turn) for turn in turns for _ in turn.sampled_ids]).bool()
        gap = (now - sampled).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO)[fresh]
        figures = [("sampler_gap", gap.abs()), ("sampler_kl", gap.expm1() - gap)]
        ratio, weights = (own - sampled).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp(), torch.ones_like(now)
        recent = now.new_tensor([self._is_recent(turn) for turn in turns for _ in turn.sampled_ids]).bool()
        if self.staleness:
            drift = (own - sampled).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO)[recent & ~fresh]
            figures.append(("staleness/kl", drift.expm1() - drift))
        for cap, where in ((self.importance_cap, fresh if self.replay_cap else recent), (self.replay_cap, ~fresh)):
            if cap is not None:
                weights = ratio.clamp(max=cap).where(where, weights)
                figures.append(("truncated_share", (ratio[where] > cap).float()))
        return own if self.importance_cap is not None else sampled.where(fresh, own), weights, figures

    def _reference_logprobs(self, passes: list[Pass]) -> Sequence[Tensor | None]:
        if self.reference is None:
            return [None] * len(passes)
        with torch.no_grad(), self.policy.holding(self.reference):
            return [logprobs for _, logprobs in computed(self.policy, passes, target_logprobs)]
