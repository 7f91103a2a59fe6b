import json
from collections.abc import Mapping, Sequence
from math import floor
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import PrivateAttr, field_validator

from upturn.annotators._imitating import Imitating
from upturn.models import ChatModel, Exchange, NamedModel
from upturn.models.local import grade_leads
from upturn.parts import Nested
from upturn.records import Group, Message
from upturn.rewards import Reward
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class Apprentice(Imitating):
    """Trains a side model on all that a judge is asked and answers for a reward, to take its place (RIFL)."""

    gives: ClassVar[frozenset[str]] = frozenset({"apprentice"})

    reward: Annotated[Reward, Nested(Reward)]  # Its scores do not count here.

    @field_validator("reward")
    @classmethod
    def _asks_a_model(cls, reward: Reward) -> Reward:
        if not any(isinstance(value, ChatModel) for _, value in reward):
            raise ValueError("it asks no model, so there is nothing to learn; use judge, rubric or another that does")
        return reward

    def exchanges(self, groups: Sequence[ScoredGroup], context: "Context") -> list[Exchange]:
        models = {key: value for key, value in self.reward if isinstance(value, ChatModel)}
        heard = {key: _Overheard(model=m, name=m.name, concurrency=m.concurrency) for key, m in models.items()}
        shown = [Group(group.task, tuple(map(group.whole, group.episodes))) for group in groups]
        self.reward.model_copy(update=heard).of_groups(shown)
        found = {request: exchange for model in heard.values() for request, exchange in model.exchanges().items()}
        return [found[request] for request in sorted(found)]


class _Overheard(ChatModel):
    """Passes requests on, and keeps each with the reply that a local model would have to give."""

    model: NamedModel

    _kept: dict[str, Exchange] = PrivateAttr(default_factory=dict)

    def chat(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]] | None = None, *, seed: int = 0
    ) -> Message:
        reply = self.model.chat(messages, tools, seed=seed)
        self._kept[json.dumps(messages)] = Exchange(messages, {reply["content"]: 1.0})
        return reply

    def grades(self, messages: Sequence[Message], count: int, top: int) -> list[float]:
        grades, replies = self.model.grades(messages, count, top), dict[str, float]()
        for lead, grade in zip(grade_leads(count), grades, strict=True):
            below = min(floor(grade), top - 1)  # Shared between the two whole grades so that their mean is this one.
            replies |= {f"{lead} {below}": below + 1 - grade, f"{lead} {below + 1}": grade - below}
        self._kept[json.dumps(messages)] = Exchange(messages, replies)
        return grades

    def exchanges(self) -> Mapping[str, Exchange]:
        return self._kept
