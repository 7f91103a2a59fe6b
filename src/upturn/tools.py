"""Tools: typed methods that an environment declares once, and the calls that a policy makes to them."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from upturn.images import Image
from upturn.threads import run_either

F = TypeVar("F", bound=Callable[..., Any])
SPEECH = ""  # No tool has this name.

SECONDS = "seconds"  # The one signal of an observation that may differ when a call is made again.


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any  # A map of names to values, if the policy wrote a good call.
    preface: str = field(default="", compare=False)  # A line that a teacher says before it.

    @property
    def is_speech(self) -> bool:
        return self.name == SPEECH

    @property
    def text(self) -> str:
        """Of speech."""
        return str(self.arguments["text"])


def speech(text: str) -> ToolCall:
    """A reply that calls no tool."""
    return ToolCall(SPEECH, {"text": text})


@dataclass(frozen=True)
class Observation:
    text: str
    done: bool = False
    signals: Mapping[str, float] = field(default_factory=dict)
    # With a partner's seat handed over: what the other seat is told as its turn comes, and what a script would say.
    for_other: str = ""
    example: str = ""
    images: tuple[Image, ...] = ()


class BadCall(Exception):
    """The policy's call cannot be run. The message is what it is told."""


class NotHeard(BadCall):
    """The environment takes only tool calls."""

    def __init__(self) -> None:
        super().__init__("reply with a tool call")

    def __reduce__(self) -> tuple[Any, ...]:
        return NotHeard, ()


def refusal(cause: str) -> Observation:
    return Observation(f"Error: {cause}", signals={"malformed": 1.0})


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text) - limit} more characters)"


def tool(method: F) -> F:
    """Offer a method to the policy. Its annotations are the schema, and its docstring the description."""
    method.is_tool = True  # type: ignore[attr-defined]
    return method


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]  # A JSON schema.
    model: type[BaseModel] | None = field(default=None, compare=False)  # Of a Python function; it converts, too.

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The tool as chat templates and the OpenAI API describe one."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}

    def check(self, arguments: Any) -> dict[str, Any]:
        if not isinstance(arguments, dict):
            raise BadCall(f"the arguments of {self.name} must be a JSON object")
        if self.model is None:
            return self._check_against_schema(arguments)
        try:
            checked = self.model.model_validate(arguments)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            place = f", argument {error['loc'][0]!s:.40}" if error["loc"] else ""
            raise BadCall(f"{self.name}{place}: {error['msg'].lower():.100}") from None
        return {str(self.model.model_fields[key].alias): value for key, value in checked}

    def _check_against_schema(self, arguments: dict[str, Any]) -> dict[str, Any]:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # With a registry of its own, the validator fetches no reference from the network.
        for error in Draft202012Validator(self.parameters, registry=Registry()).iter_errors(arguments):
            place = f", argument {error.path[0]!s:.40}" if error.path else ""
            raise BadCall(f"{self.name}{place}: {error.message:.120}")
        return arguments


@cache
def tools_of(owner: type) -> dict[str, Tool]:
    """A class's tools, in the order of their definition."""
    members = {name: member for base in reversed(owner.__mro__) for name, member in vars(base).items()}
    return {name: describe(member, name, skip=1) for name, member in members.items() if hasattr(member, "is_tool")}


def describe(function: Callable[..., Any], name: str | None = None, *, skip: int = 0) -> Tool:
    """A function as a tool. Its first `skip` parameters, such as `self`, are not the policy's to give."""
    hints, given = get_type_hints(function, include_extras=True), list(inspect.signature(function).parameters.values())
    fields: dict[str, Any] = {  # Under aliases, since pydantic keeps names such as `schema` and `json` for itself.
        f"field{place}": (hints.get(p.name, str), Field(... if p.default is p.empty else p.default, alias=p.name))
        for place, p in enumerate(given[skip:])
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
    model = create_model(name or function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
    parameters = model.model_json_schema()
    for described in (parameters, *parameters["properties"].values()):
        described.pop("title", None)
    parameters.pop("additionalProperties", None)
    return Tool(model.__name__, inspect.getdoc(function) or "", parameters, model)


async def observe(function: Callable[[], Any]) -> Observation:
    result = await run_either(function)
    if type(result).__module__.startswith("PIL."):
        result = Image.of(result)
    if isinstance(result, Image):
        return Observation("", images=(result,))
    if isinstance(result, dict | list):
        result = json.dumps(result, ensure_ascii=False, default=str)
    return result if isinstance(result, Observation) else Observation("" if result is None else str(result))
