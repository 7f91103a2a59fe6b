"""Every model but the policy is an entry of the params' `models` map. Parts and environments get them by name."""

import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationInfo

from upturn.errors import InputError, Outage, suggestion
from upturn.parts import Models, Part, build_part
from upturn.records import Message

T = TypeVar("T")
U = TypeVar("U")
# What this process has asked of each named model: requests, input_tokens, output_tokens and cached_replies.
usage: dict[str, Counter[str]] = defaultdict(Counter)


class Exchange(NamedTuple):
    """A request that a side model learns to answer."""

    messages: Sequence[Message]
    replies: Mapping[str, float]  # Each with its weight in the loss.


class Withheld(Outage):
    """The server works, but gives no reply to this request."""


class ChatModel(Part):
    """Options that cannot change a reply are declared with `exclude=True`, which keeps them out of fingerprints."""

    package: ClassVar[str] = __name__

    name: str = Field("", exclude=True)  # Its key in the map.
    actions: Literal["native", "tags"] = "native"  # How it calls tools when it plays.
    concurrency: int = Field(8, ge=1, le=1024, exclude=True)

    @abstractmethod
    def chat(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]] | None = None, *, seed: int = 0
    ) -> Message:
        """The reply in OpenAI's spelling, with `content` as text. Many threads may call it. It may raise `Outage`.

        Equal arguments give the same reply, and another `seed` a new one.
        """

    def grades(self, messages: Sequence[Message], count: int, top: int) -> list[float]:
        """So many numbers from 0 to `top`, as the first message asks. A reply that has none is an `Outage`."""
        example = ", ".join(str((top * 7 // 10 + place) % (top + 1)) for place in range(count))
        ending = f"End with a line such as SCORE: {example}, from 0 for the worst to {top} for the best"
        ending += "." if count == 1 else f". Give exactly {count} numbers, in order."
        text = self.chat([{**messages[0], "content": f"{messages[0]['content']}\n{ending}"}, *messages[1:]])["content"]
        # Only at the very end: earlier in its reply, the model may be quoting the policy.
        found = re.search(r"SCORES?\W{0,3}:([^:]*)\Z", text[-(60 + 20 * count) :], re.IGNORECASE)
        entries = found[1].strip(" \t\r\n*.[]").split(",") if found else []
        numbers = [re.fullmatch(rf"[\s*]*(\d{{1,3}}(?:\.\d+)?)(?:\s*/\s*{top})?[\s*]*", entry) for entry in entries]
        grades = [float(number[1]) for number in numbers if number]
        if not (len(grades) == len(entries) == count and max(grades) <= top):
            raise Outage(f"models.{self.name}: its reply, now cached, ends in {text[-60:]!r} and not in {count} grades")
        return grades

    def check(self) -> None:
        """Raise an `InputError` if this machine lacks something that the model needs. It makes no request."""

    def side_by_side(self, function: Callable[[T], U], items: Iterable[T]) -> list[U]:
        """Map a function that calls `chat`."""
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def named_model(name: object, models: Models) -> ChatModel:
    known = {key: entry for key, entry in models.items() if entry is not None}
    if not isinstance(name, str) or name not in known:
        raise InputError(f"there is no models.{name!s:.40}; {suggestion(str(name), known)}")
    return build_part(ChatModel, {**known[name], "name": name}, f"models.{name}")  # type: ignore[type-abstract]


def _looked_up(value: object, details: ValidationInfo) -> object:
    try:
        return value if isinstance(value, ChatModel) else named_model(value, details.context or {})
    except InputError as error:
        raise ValueError(str(error)) from None


# The type of an option that is written as a model's name and holds the model, which so joins the part's fingerprint.
NamedModel = Annotated[SerializeAsAny[ChatModel], BeforeValidator(_looked_up)]
