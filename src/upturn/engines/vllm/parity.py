"""After each sync, the server must score a fixed text as the trainer's weights do, and not as the earlier ones did."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from upturn.engines.policy import Policy
from upturn.engines.sampler import NOT_FINITE
from upturn.errors import Diverged, UpturnError
from upturn.records import Ids

TEXT = (
    "The assistant looks at the tables before it answers the question. How many orders did each customer place last "
    "year? SELECT name, COUNT(*) FROM customer JOIN orders ON customer.id = orders.customer_id GROUP BY name"
)
VISIBLE_CHANGE = 1e-4  # A smaller one may round to nothing in the server.


@dataclass(frozen=True)
class Probe:
    """The log-probability of each of the text's tokens but the first."""

    trainer: Sequence[float]
    server: Sequence[float]

    @property
    def gap(self) -> float:
        return distance(self.trainer, self.server)


def distance(a: Sequence[float], b: Sequence[float]) -> float:
    return fmean(abs(x - y) for x, y in zip(a, b, strict=True))


def own_logprobs(policy: Policy, ids: Ids, temperature: float = 1.0) -> list[float]:
    network = policy.network
    row = torch.tensor([ids], device=network.device)
    with torch.no_grad(), network.autocast():
        logits = network.logits(network.flat_states(row)[:-1])
    found = (logits / temperature).log_softmax(-1).gather(1, row[0, 1:, None])[:, 0]
    if not found.isfinite().all():
        raise Diverged(NOT_FINITE)
    return found.tolist()


def require_parity(now: Probe, before: Probe | None, max_gap: float) -> None:
    """One update can move the scores less than the two disagree anyway, so the gap alone would miss a lost sync."""
    if before and distance(now.trainer, before.trainer) > VISIBLE_CHANGE:
        unmoved = distance(now.server, before.server) == 0
        if unmoved or 2 * distance(now.server, before.trainer) < now.gap:
            raise UpturnError("vLLM still answers with the earlier weights after a sync, so the run is stopped")
    if not now.gap <= max_gap:
        raise UpturnError(
            f"vLLM's log-probabilities are {now.gap:.3f} from the trainer's, and sampler.max_gap is {max_gap:g}; "
            "it may be serving another model, or a quantised one"
        )
