"""The routes of `upturn serve`, and who may use them."""

import re
from dataclasses import asdict

from fastapi import FastAPI, Request
from pydantic import Field

from upturn.errors import InputError
from upturn.gateway.answering import while_connected
from upturn.gateway.apis import Json, Settings
from upturn.gateway.app import Gateway
from upturn.gateway.calls import Refusal
from upturn.serving.access import admit
from upturn.serving.host import Host

REPLY_ID = r"^(?:chatcmpl-|resp_|msg_)?([0-9a-f]{24}(?:/[0-9]{1,6})?)$"


class AgentRequest(Settings):
    question: str = Field(min_length=1)
    about: str | None = Field(None, max_length=1000)


class FeedbackRequest(Settings):
    id: str = Field(pattern=REPLY_ID)
    score: float | None = Field(None, ge=-1, le=1)
    text: str = Field("", max_length=20_000)


def serving_app(host: Host, key: str | None = None) -> FastAPI:
    def line(given: str, request: Request) -> Host:
        admit(key, given, request.headers)
        return host

    gateway = Gateway(line)
    gateway.post("/v1/agent", AgentRequest, ("id", "model", "answer", "result", "stop", "messages"), _agent)
    gateway.post("/v1/feedback", FeedbackRequest, ("id",), _feedback)
    return gateway.app


async def _agent(request: Request, host: Host, body: AgentRequest) -> Json:
    try:
        return asdict(await while_connected(request, host.ask_async(body.question, body.about)))
    except InputError as error:
        raise Refusal(400, str(error).replace("--about", "about")) from None


async def _feedback(request: Request, host: Host, body: FeedbackRequest) -> Json:
    if host.recorder is None:
        raise Refusal(400, "nothing is recorded, so feedback would be lost; start the server with --record")
    if body.score is None and not body.text:
        raise Refusal(400, "feedback needs a score or a text", param="score")
    host.recorder.add_feedback(re.sub(REPLY_ID, r"\1", body.id), body.score, body.text)
    return {"id": body.id}
