"""A side model that is fine-tuned to answer requests as they were answered. Any project can name it as a model."""

from collections.abc import Sequence

from upturn.engines.chatting import chat_renderer
from upturn.models import Exchange
from upturn.records import Turn
from upturn.training.context import Context
from upturn.training.critics.learner import SideModel


class Imitator(SideModel):
    def __init__(self, name: str, context: Context, rate: float | None) -> None:
        super().__init__(name, context, rate)
        self._renderer = chat_renderer(self.policy)

    def fit(self, exchanges: Sequence[Exchange]) -> dict[str, float]:
        """One step on the mean cross-entropy of the replies' tokens. One that the model has no room for is left out."""
        rows = [row for row in map(self._weighted_turns, exchanges) if row]
        if not (tokens := sum(weight * len(turn.sampled_ids) for row in rows for turn, weight in row)):
            return {}
        return {"loss": self.descend([[(turn, -weight / tokens) for turn, weight in row] for row in rows])}

    def _weighted_turns(self, exchange: Exchange) -> list[tuple[Turn, float]]:
        prompt = self._renderer.opening(exchange.messages)[1]
        written = [(self._renderer.write(text), weight) for text, weight in exchange.replies.items() if weight]
        if not all(self.policy.network.takes(len(prompt + ids)) for ids, _ in written):
            return []
        return [(Turn(str(n), None, "", None, prompt, ids, None, 1.0, 0, {}), w) for n, (ids, w) in enumerate(written)]
