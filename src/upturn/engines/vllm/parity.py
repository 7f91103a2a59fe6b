"""After each sync, the server must score a fixed text as the trainer's weights do, and not as the earlier ones did."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from upturn.engines.policy import Policy
from upturn.engines.sampler import NOT_FINITE
from upturn.errors import Diverged, UpturnError
from upturn.records import Ids
from upturn.training.logprobs import target_logprobs
from upturn.training.packing import Pass

TEXT = """The assistant looks at the tables before it answers. How many orders did each customer place last year?
SELECT name, COUNT(*) FROM customer JOIN orders ON customer.id = orders.customer_id WHERE year = 2025 GROUP BY name
Error: no such column: year. That did not work, so it reads the schema again, finds the date, and tries anew.
{"name": "search", "arguments": {"query": "the longest river in Portugal", "results": 3}}
The Tagus rises in Spain and reaches the sea at Lisbon. A train covers 180 kilometres in two hours and a quarter, so its
average speed is 80 kilometres an hour.
def mean(values):
    return sum(values) / len(values) if values else None
I would like to return the blue jacket that I bought on Monday, because it is too small. Could you send the next size?
Certainly. Please tell me the number of your order, and I will arrange the exchange at no cost to you."""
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
    """Ranks are not started for this."""
    row, ranks = np.array(ids), policy.ranks
    batch = Pass([0], row[None, :-1], None, np.arange(len(row) - 1), row[1:], [temperature] * (len(row) - 1))
    with torch.no_grad():
        if ranks and ranks.are_running:
            ((_, found),) = ranks.computed([(batch, target_logprobs)])
        else:
            found = target_logprobs(policy.network, batch)
    if not found.isfinite().all():
        raise Diverged(NOT_FINITE)
    return found.tolist()


def require_parity(now: Probe, before: Probe | None, max_gap: float) -> None:
    """One update can move the scores less than the two disagree anyway, so the gap alone would miss a lost sync."""
    if before and (change := distance(now.trainer, before.trainer)) > VISIBLE_CHANGE:
        unmoved = distance(now.server, before.server) < change / 10  # On a GPU it need not repeat itself exactly.
        if unmoved or 2 * distance(now.server, before.trainer) < now.gap:
            raise UpturnError("vLLM still answers with the earlier weights after a sync, so the run is stopped")
    if not now.gap <= max_gap:
        raise UpturnError(
            f"vLLM's log-probabilities are {now.gap:.3f} from the trainer's, and sampler.max_gap is {max_gap:g}; "
            "it may be serving another model, or a quantised one"
        )
