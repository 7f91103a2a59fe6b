"""Tools: typed methods that an environment declares once, and the calls that a policy makes to them."""

import asyncio
import ctypes
import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any  # A map of names to values, if the policy wrote a good call.


@dataclass(frozen=True)
class Observation:
    text: str
    done: bool = False
    signals: Mapping[str, float] = field(default_factory=dict)


class BadCall(Exception):
    """The policy's call cannot be run. The message is what it is told."""


def tool(method: F) -> F:
    """Offer a method to the policy. Its annotations are the schema, and its docstring the description."""
    method.is_tool = True  # type: ignore[attr-defined]
    return method


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: type[BaseModel]

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The tool as chat templates and the OpenAI API describe one."""
        parameters = self.parameters.model_json_schema()
        for described in (parameters, *parameters["properties"].values()):
            described.pop("title", None)
        parameters.pop("additionalProperties", None)
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}

    def check(self, arguments: Any) -> dict[str, Any]:
        try:
            return dict(self.parameters.model_validate(arguments))
        except ValidationError as invalid:
            error = invalid.errors()[0]
        if not error["loc"]:
            raise BadCall(f"the arguments of {self.name} must be a JSON object")
        raise BadCall(f"{self.name}, argument {error['loc'][0]!s:.40}: {error['msg'].lower():.100}")


@cache
def tools_of(owner: type) -> dict[str, Tool]:
    """A class's tools, in the order of their definition."""
    members = {name: member for base in reversed(owner.__mro__) for name, member in vars(base).items()}
    return {name: _describe(name, member) for name, member in members.items() if hasattr(member, "is_tool")}


def _describe(name: str, method: Callable[..., Any]) -> Tool:
    hints = get_type_hints(method, include_extras=True)
    fields: dict[str, Any] = {
        key: (hints.get(key, str), ... if parameter.default is parameter.empty else parameter.default)
        for key, parameter in list(inspect.signature(method).parameters.items())[1:]
    }
    model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    return Tool(name, inspect.getdoc(method) or "", model)


async def run_detached(function: Callable[[], Any]) -> Any:
    """Run blocking code in a thread that a deadline can walk away from.

    `asyncio.to_thread` will not do: its threads are joined at exit, so one stuck tool would hang the process.
    """
    result: Future[Any] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error if isinstance(error, Exception) else RuntimeError(f"the tool raised {error!r}"))

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(result)
    except asyncio.CancelledError:
        if not result.done() and thread.ident:  # A loop in Python would otherwise keep a core for good.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))
        raise
