"""The gateway's routes, and their OpenAPI document."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from upturn import __version__
from upturn.gateway.answering import Answer, json_response, refusal_for
from upturn.gateway.apis import Body, Json
from upturn.gateway.apis.chat import ChatRequest
from upturn.gateway.apis.messages import MessagesRequest
from upturn.gateway.apis.responses import ResponsesRequest
from upturn.gateway.bodies import read_body
from upturn.gateway.calls import Call, Line, Refusal
from upturn.threads import run_detached

L = TypeVar("L", bound=Line)
B = TypeVar("B", bound=BaseModel)
KEY_PATH = "/keys/"  # A base URL that begins with it and a key needs no key beside it.
ROLE_HEADER = "x-upturn-role"
STATUSES = {
    400: "Malformed, not supported, or over the context's limit",
    401: "A wrong or expired key",
    403: "Sent by a web page, or to another name, and there is no key",
    413: "The body is too large",
    503: "The sampler is away",
}


class Gateway(Generic[L]):
    def __init__(self, admit: Callable[[str, Request], L]) -> None:
        """`admit` gives the line that a key opens, or raises a `Refusal`."""
        self._admit = admit
        self._bodies: list[type[BaseModel]] = []
        # FastAPI's pages of documentation would load their scripts from elsewhere.
        self.app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False)
        self.app.add_middleware(_Front)
        self.app.add_exception_handler(HTTPException, _pass_on)
        self.app.openapi = self._document  # type: ignore[method-assign]
        for kind in (ChatRequest, ResponsesRequest, MessagesRequest):
            self.post(kind.path, kind, kind.answer_keys, self._answer)
        self.post(f"{MessagesRequest.path}/count_tokens", MessagesRequest, ("input_tokens",), self._count)
        self.app.add_api_route("/v1/models", self._models, responses=_described(("data",)), name="models")

    def post(
        self, path: str, kind: type[B], keys: tuple[str, ...], handle: Callable[[Request, L, B], Awaitable[Any]]
    ) -> None:
        """Add a route whose answer has these keys."""

        async def endpoint(request: Request) -> Response:
            line = self._line(request)
            try:
                answer = await handle(request, line, await read_body(request, kind, line.ignored))
            except Refusal as refusal:
                line.note(refusal)
                raise
            return answer if isinstance(answer, Response) else json_response(answer)

        self._bodies.append(kind)
        schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
        body = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
        responses = _described(keys, streams=issubclass(kind, Body) and path == kind.path)
        name = path.removeprefix("/v1/").replace("/", "_")
        self.app.add_api_route(path, endpoint, methods=["POST"], responses=responses, openapi_extra=body, name=name)

    def _line(self, request: Request) -> L:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else ""
        return self._admit(request.scope.get("key") or request.headers.get("x-api-key") or bearer, request)

    async def _answer(self, request: Request, line: L, body: Body) -> Response:
        call = replace(await _call_of(request, line, body), role=request.headers.get(ROLE_HEADER), streams=body.stream)
        call.marks  # noqa: B018  Messages that make no conversation are refused here.
        return Answer(request, line, body, call)

    async def _count(self, request: Request, line: L, body: Body) -> Json:
        return {"input_tokens": line.count(await _call_of(request, line, body))}

    async def _models(self, request: Request) -> Response:
        """In the fields of both APIs."""
        name = self._line(request).model
        entry = {"id": name, "object": "model", "created": 0, "owned_by": "upturn", "type": "model"}
        entry |= {"display_name": name, "created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}
        return json_response({"object": "list", "data": [entry], "has_more": False, "first_id": name, "last_id": name})

    def _document(self) -> Json:
        document = get_openapi(title="upturn", version=__version__, routes=self.app.routes)
        kinds = [(kind, "validation") for kind in dict.fromkeys(self._bodies)]
        schemas = models_json_schema(kinds, ref_template="#/components/schemas/{model}")[1]["$defs"]  # type: ignore[arg-type]
        for kind in dict.fromkeys(self._bodies):  # A null counts as not given.
            fields = schemas[kind.__name__]["properties"]
            for name in fields.keys() - schemas[kind.__name__]["required"]:
                fields[name] = {"anyOf": [fields[name], {"type": "null"}]}
        components = {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
        return document | {"components": components, "security": [{"key": []}]}


class _Front:
    """Takes a key out of the path, and writes whatever goes wrong as the API that was called would."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(KEY_PATH):
            key, _, path = scope["path"].removeprefix(KEY_PATH).partition("/")
            scope = {**scope, "key": key, "path": f"/{path}"}
        # Anthropic's client adds /v1 itself, and is to work with the same base URL.
        scope = {**scope, "path": scope["path"].replace("/v1/v1/", "/v1/")}
        sent: list[str] = []
        try:
            await self.app(scope, receive, partial(self._noting, sent, send))
        except ClientDisconnect:
            pass
        except Exception as error:
            response = _refused(Request(scope), refusal_for(error))
            if not sent:
                await response(scope, receive, send)

    @staticmethod
    async def _noting(sent: list[str], send: Send, message: Message) -> None:
        sent[:] = [message["type"]]
        await send(message)


async def _pass_on(request: Request, error: Any) -> Response:
    message = f"{request.method} {request.scope['path']:.200}: {error.detail.lower()}"
    return _refused(request, Refusal(error.status_code, message), error.headers)


def _refused(request: Request, refusal: Refusal, headers: dict[str, str] | None = None) -> Response:
    is_anthropic = request.scope["path"].startswith(MessagesRequest.path) or "anthropic-version" in request.headers
    headers = {"www-authenticate": "Bearer"} if refusal.status == 401 else headers
    return json_response((MessagesRequest if is_anthropic else Body).error(refusal), refusal.status, headers)


async def _call_of(request: Request, line: Line, body: Body) -> Call:
    """Decoding images would hold up every other stream."""
    return await run_detached(partial(body.call, line)) if request.scope.get("may_have_images") else body.call(line)


def _described(keys: tuple[str, ...], *, streams: bool = False) -> dict[int | str, Json]:
    def having(*names: str, **inner: Json) -> Json:
        return {"type": "object", "required": [*names, *inner], "properties": inner}

    error = {"application/json": {"schema": having(error=having("type", "message"))}}
    events: Json = {"text/event-stream": {}} if streams else {}
    answer = {"description": "The answer", "content": {"application/json": {"schema": having(*keys)}, **events}}
    return {200: answer, **{status: {"description": text, "content": error} for status, text in STATUSES.items()}}
