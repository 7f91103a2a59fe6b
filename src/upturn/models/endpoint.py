"""A model behind an OpenAI-compatible chat completions API."""

import json
import os
import re
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from math import isfinite
from random import Random
from typing import Any

import httpx
from pydantic import Field, field_validator

from upturn.errors import InputError, Outage
from upturn.models import ChatModel, Withheld, usage
from upturn.models._images import for_openai
from upturn.parts import Url
from upturn.records import Message
from upturn.store.replies import cached_reply

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1.0, 600.0
MAX_REPLY_BYTES = 2**24
SETTINGS_ARE_WRONG = {301, 302, 307, 308, 401, 402, 403, 404, 405}
WORTH_ANOTHER_TRY = {408, 409, 425, 429, *range(500, 600)}
_shared = threading.Lock()


class _Line:
    """What all users of one model in this process share."""

    def __init__(self, concurrency: int) -> None:
        self.client = httpx.Client(limits=httpx.Limits(max_connections=None))
        self.slots = threading.BoundedSemaphore(concurrency)
        self.quiet_until = 0.0  # A Retry-After holds for every request, and not only for the one that met it.


@cache
def _line(url: str, model: str, concurrency: int) -> _Line:
    return _Line(concurrency)


class Endpoint(ChatModel):
    url: Url
    model: str = Field(min_length=1)
    options: dict[str, Any] = {}  # Sent with every request, such as the temperature.
    key_env: str | None = Field(None, exclude=True)  # The environment variable that holds the key.
    seconds: float = Field(120.0, gt=0, exclude=True)
    retries: int = Field(5, ge=0, le=100, exclude=True)

    @field_validator("key_env")
    @classmethod
    def _is_a_name(cls, text: str | None) -> str | None:
        if text is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", text):
            raise ValueError("it should be the name of an environment variable, in capitals, and never the key itself")
        return text

    @field_validator("options")
    @classmethod
    def _leave_the_request_whole(cls, options: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(options.keys() & {"model", "messages", "tools", "stream", "n", "api_key"}):
            raise ValueError(f"{taken[0]} cannot be set here")
        return options

    def chat(
        self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]] | None = None, *, seed: int = 0
    ) -> Message:
        body = {**self.options, "model": self.model, "messages": for_openai(messages)}
        body |= {"tools": tools} if tools else {}
        # The seed is not sent: some servers refuse one, and none promises to repeat itself. The cache does.
        reply, known = cached_reply([self.url, body, seed], lambda: self._ask(json.dumps(body).encode()))
        with _shared:
            usage[self.name].update({"cached_replies": 1} if known else {"requests": 1, **reply["usage"]})
        if reply["withheld"]:  # That is no answer of the model's, so it must not count as a wrong one.
            raise Withheld(f"models.{self.name}: the reply was filtered, or cut before it began")
        return reply["message"]

    def check(self) -> None:
        self._key()

    def _ask(self, body: bytes) -> dict[str, Any]:
        with _shared:  # Two threads could each make one.
            line, key = _line(self.url, self.model, self.concurrency), self._key()
        for attempt in range(self.retries + 1):
            wait = min(FIRST_WAIT_SECONDS * 2**attempt, 60) * Random().uniform(0.5, 1)
            try:
                with line.slots:
                    while (pause := line.quiet_until - time.monotonic()) > 0:
                        time.sleep(pause)
                    status, headers, text = self._post(line.client, body, key)
                    if status in WORTH_ANOTHER_TRY and (asked := _retry_after(headers)) is not None:
                        if asked > LONGEST_WAIT_SECONDS:
                            raise Outage(f"models.{self.name}: {self.url} asks for a wait of {asked:.0f} s")
                        line.quiet_until, wait = max(line.quiet_until, time.monotonic() + asked), 0
            except httpx.HTTPError as error:
                cause = f"{type(error).__name__}: {_without(key, str(error))}"
            else:
                if status == httpx.codes.OK and (reply := _parsed(text)):
                    return reply
                cause = f"status {status}: {' '.join(text.split()):.300}"
                if status in SETTINGS_ARE_WRONG:
                    raise InputError(f"models.{self.name}: see its url, model and key_env; it answered with {cause}")
                if status not in {httpx.codes.OK, *WORTH_ANOTHER_TRY}:
                    break
            time.sleep(wait if attempt < self.retries else 0)
        raise Outage(f"models.{self.name}: no reply from {self.url} at try {attempt + 1}: {cause}")

    def _post(self, client: httpx.Client, body: bytes, key: str) -> tuple[int, httpx.Headers, str]:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        deadline, content = time.monotonic() + self.seconds, bytearray()
        url = f"{self.url}/chat/completions"
        with client.stream("POST", url, content=body, headers=headers, timeout=self.seconds) as response:
            for piece in response.iter_bytes():  # httpx times each read, so a server that drips would never be late.
                content += piece
                if time.monotonic() > deadline or len(content) > MAX_REPLY_BYTES:
                    raise httpx.ReadTimeout("the reply does not end")
        return response.status_code, response.headers, _without(key, content.decode("utf-8", "replace"))

    def _key(self) -> str:
        key = os.environ.get(self.key_env, "").strip() if self.key_env else ""
        if self.key_env and not (key and key.isascii() and key.isprintable()):
            raise InputError(f"models.{self.name}.key_env: the environment variable that it names holds no key")
        return key


def _without(key: str, text: str) -> str:
    """Some servers repeat the key. A short one is a stand-in such as "EMPTY", which replies may well contain."""
    if len(key) < 8:
        return text
    for spelling in (key, json.dumps(key)[1:-1], key.replace("/", "\\/")):
        text = text.replace(spelling, "(key)")
    return text


def _retry_after(headers: httpx.Headers) -> float | None:
    text = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(text)) if isfinite(float(text)) else None
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return None


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        answer = json.loads(text)
        given, counts = answer["choices"][0]["message"], answer.get("usage") or {}
        content = given.get("content") or ""
        if not isinstance(content, str):
            content = "".join(piece["text"] for piece in content if piece["type"] == "text")
        message = {"role": "assistant", "content": content, "tool_calls": list(given.get("tool_calls") or ())}
        names = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
        reason = answer["choices"][0].get("finish_reason")
        return {
            "message": message,
            "usage": {ours: int(counts.get(theirs) or 0) for ours, theirs in names.items()},
            "withheld": reason == "content_filter" or (reason == "length" and not (content or message["tool_calls"])),
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
