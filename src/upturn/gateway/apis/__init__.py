"""One module for each API: its request as a `Call`, and a `Reply` as its response or its events."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from upturn.gateway.calls import Call, Line, Refusal, Reply
from upturn.store.log_messages import Said

Json = dict[str, Any]
Events = Iterator[Json | str]
ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$", max_length=128)]
StopString = Annotated[str, Field(min_length=1, max_length=256)]
Count = Annotated[int, Field(ge=1)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Zero = Annotated[float, Field(ge=0, le=0)]
One = Annotated[float, Field(ge=1, le=1)]
Off = Annotated[Literal[False], BeforeValidator(lambda value: value if value is False else repr(value))]  # Not 0.
Verbosity = Literal["low", "medium", "high"]
MOST_STOP_STRINGS = 16


class Settings(BaseModel):
    """What is not listed, or has another value than those listed, cannot be honoured and is refused."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Echoed(BaseModel):
    """A part of the history. Clients send back all that they were given, and fields of their own."""

    model_config = ConfigDict(extra="ignore", strict=True)


class TextFormat(Settings):
    type: Literal["text"]


class Body(Settings):
    """A request, which also writes what answers it."""

    path: ClassVar[str]
    answer_keys: ClassVar[tuple[str, ...]]

    model: str = Field(max_length=256)
    stream: bool = False

    @abstractmethod
    def call(self, line: Line) -> Call: ...

    @abstractmethod
    def response(self, reply: Reply) -> Json: ...

    @abstractmethod
    def opening(self, reply: Reply) -> Events:
        """A stream's first events. The reasoning is whole by then."""

    @abstractmethod
    def more(self, reply: Reply, text: str, *, first: bool) -> Events: ...

    @abstractmethod
    def closing(self, reply: Reply) -> Events:
        """Its text has been sent."""

    def keep(self, line: Line, reply: Reply) -> None:
        """For an API in which a later call can refer to this one."""

    def failure(self, refusal: Refusal) -> Json:
        """The event that ends a stream early."""
        return self.error(refusal)

    @staticmethod
    def error(refusal: Refusal) -> Json:
        kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}}


def told_to_be(verbosity: Verbosity | None, said: list[Said]) -> list[Said]:
    """An open model has no such setting, so its system prompt ends by asking for it."""
    if verbosity in (None, "medium"):
        return said
    place = next((place for place, own in enumerate(said) if own.role != "system"), len(said))
    return [*said[:place], Said("system", "Be brief." if verbosity == "low" else "Be thorough."), *said[place:]]


def text_in(content: str | list[Any] | None) -> str:
    return content if isinstance(content, str) else "\n".join(part.text for part in content or ())
