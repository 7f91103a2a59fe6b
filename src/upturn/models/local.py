"""A model that is loaded into this process."""

import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from upturn.engines.side_models import blaming, identify
from upturn.errors import InputError
from upturn.models import ChatModel
from upturn.records import Message
from upturn.settings import ModelSettings

if TYPE_CHECKING:
    from upturn.engines.chatting import Chatter

_running = threading.Lock()


@lru_cache(maxsize=4)
def _loaded(settings: ModelSettings) -> "Chatter":
    from upturn.engines.chatting import Chatter

    return Chatter(settings)


def grade_leads(count: int) -> list[str]:
    """How the reply begins in which each of so many grades is read."""
    return ["SCORE:"] if count == 1 else [f"SCORE of number {number}:" for number in range(1, count + 1)]


class Local(ChatModel):
    """It answers one request at a time. Its grades come from its probabilities, so they can always be read."""

    model: str = Field(min_length=1)  # A name on the Hub, or a folder.
    revision: str | None = None
    start: str | None = None  # An adapter or a checkpoint on top, such as a verifier that upturn has trained.
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    vision: bool | None = None
    image_tiles: bool = False
    max_reply_tokens: PositiveInt = 256
    temperature: NonNegativeFloat = 0.0
    actions: Literal["tags"] = "tags"
    concurrency: int = Field(1, ge=1, le=1, exclude=True)

    def chat(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]] | None = None, *, seed: int = 0
    ) -> Message:
        if tools:
            raise InputError(f"models.{self.name} is local, and such a model takes tools only as tags")
        with _running:
            text = self.chatter().reply(messages, seed, self.max_reply_tokens, self.temperature)
        return {"role": "assistant", "content": text}

    def grades(self, messages: Sequence[Message], count: int, top: int) -> list[float]:
        """Each is the mean of the grades from 0 to `top`, weighted by how likely the model is to give them."""
        with _running:
            rows = self.chatter().chances(messages, grade_leads(count), [f" {grade}" for grade in range(top + 1)])
        return [sum(grade * chance for grade, chance in enumerate(row)) for row in rows]

    def weights_digest(self) -> list[str]:
        with blaming(f"models.{self.name}"):
            return identify(self.loading, classifier=False)

    def chatter(self) -> "Chatter":
        with blaming(f"models.{self.name}"):
            return _loaded(self.loading)

    @property
    def loading(self) -> ModelSettings:
        shared = {"revision", "start", "device", "precision", "vision", "image_tiles"}
        return ModelSettings(name=self.model, lora_rank=1, **self.model_dump(include=shared))
