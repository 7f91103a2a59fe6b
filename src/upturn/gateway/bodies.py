"""Reading a request's body, and saying by name what is wrong with it."""

from collections.abc import Collection
from itertools import groupby
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json
from starlette.requests import Request

from upturn.gateway.calls import Refusal

B = TypeVar("B", bound=BaseModel)
MAX_BODY_BYTES = 32 * 2**20
MOST_ERRORS = 200
ONE_VALUE = ("n", "top_logprobs", "top_p", "frequency_penalty", "presence_penalty", "logit_bias", "include")


async def read_body(request: Request, kind: type[B], ignored: Collection[str] = ()) -> B:
    """A null counts as not given."""
    too_large = Refusal(413, f"the body is over {MAX_BODY_BYTES // 2**20} MiB", code="request_too_large")
    if int(request.headers.get("content-length") or 0) > MAX_BODY_BYTES:
        raise too_large
    raw = bytearray()
    async for piece in request.stream():
        raw += piece
        if len(raw) > MAX_BODY_BYTES:
            raise too_large
    request.scope["may_have_images"] = b"base64" in raw
    try:
        values = from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON: {error}", code="invalid_json") from None
    if not isinstance(values, dict):
        raise Refusal(400, "the body should be a JSON object", code="invalid_json")
    for name in ignored:
        _drop(values, name.split("."))
    try:
        return kind.model_validate({key: value for key, value in values.items() if value is not None})
    except ValidationError as invalid:
        errors = invalid.errors(include_url=False)[:MOST_ERRORS]
    first, *others = (_refusal([*own]) for _, own in groupby(errors, lambda error: error["loc"][:1]))
    raise Refusal(400, "; ".join(map(str, [first, *others[:7]])), param=first.param, code=first.code)


def _drop(value: object, path: list[str]) -> None:
    """A path leads into each member of a list, so `tools.defer_loading` is that of every tool."""
    for own in value if isinstance(value, list) else [value]:
        if isinstance(own, dict) and path[1:]:
            _drop(own.get(path[0]), path[1:])
        elif isinstance(own, dict):
            own.pop(path[0], None)


def _refusal(errors: list[ErrorDetails]) -> Refusal:
    """Of a union, each member has errors. The member whose `type` fits and that got furthest says the most."""
    misfits = {e["loc"][:-1] for e in errors if e["loc"][-1:] == ("type",)}
    error = max(errors, key=lambda e: (len(_path(e)), e["loc"][:-1] not in misfits, e["loc"][-1:] == ("type",)))
    name, given = ".".join(_path(error))[:200], f"{error['input']!r:.60}"
    if error["type"] == "missing":
        code, fault = "missing_required_parameter", "missing"
    elif error["type"] == "string_pattern_mismatch":
        code, fault = "invalid_value", f"{given}, which is no valid {error['loc'][-1]}"
    elif error["type"] == "extra_forbidden":
        code, fault = "unsupported_parameter", "not supported"
    elif error["type"] in ("literal_error", "none_required") or name in ONE_VALUE:
        code, fault = "unsupported_value", f"{given}, which is not supported"
    else:
        code, fault = "invalid_value", f"{given}, but {error['msg'].removeprefix('Input ')}"
    return Refusal(400, f"{name} is {fault}", param=name, code=code)


def _path(error: ErrorDetails) -> list[str]:
    """Without the names that pydantic gives to the members of a union."""
    *steps, last = map(str, error["loc"] or ("the body",))
    path = [step for step in (*steps, last) if not (step[:1].isupper() or "[" in step or step.endswith("str"))]
    return [*path, last] if error["type"] == "extra_forbidden" and path[-1:] != [last] else path
