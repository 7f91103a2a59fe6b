import json
import os
import time
import weakref
from pathlib import Path
from typing import Any, ClassVar

import httpx
from pydantic import Field

from upturn.envs.search.corpus import UNTITLED, Corpus
from upturn.envs.search.passages import Passage, tidy, title_of, titled
from upturn.envs.search.retrievers import Retriever, Search
from upturn.errors import InputError, Outage
from upturn.models.endpoint import MAX_REPLY_BYTES, WORTH_ANOTHER_TRY
from upturn.parts import Url

FIRST_WAIT_SECONDS = 0.5


class Server(Retriever):
    """The user's own server, in Search-R1's protocol. When it fails, the episode is left unscored."""

    needs_corpus: ClassVar[bool] = False

    url: Url  # The whole address, such as http://localhost:8000/retrieve.
    key_env: str | None = Field(None, exclude=True)  # The environment variable that holds a bearer token.
    seconds: float = Field(20.0, gt=0, exclude=True)
    retries: int = Field(3, ge=0, le=10, exclude=True)

    def check(self) -> None:
        self._headers()

    def open(self, corpus: Corpus, folder: Path) -> Search:
        client = httpx.Client(headers=self._headers(), timeout=self.seconds, limits=httpx.Limits(max_connections=None))

        def search(query: str, limit: int) -> list[Passage]:
            # Search-R1's own server fails unless it is asked for scores.
            reply = self._ask(client, {"queries": [query], "topk": limit, "return_scores": True})
            try:
                return [_passage(hit) for hit in json.loads(reply)["result"][0][:limit]]
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                shape = '{"result": [[{"document": {"contents": ...}}]]}'
                raise Outage(f"env.retriever: the reply of {self.url} is not of the form {shape}") from None

        weakref.finalize(search, client.close)
        return search

    def _ask(self, client: httpx.Client, body: dict[str, Any]) -> bytes:
        for attempt in range(self.retries + 1):
            time.sleep(FIRST_WAIT_SECONDS * 2 ** (attempt - 1) if attempt else 0)
            try:
                with client.stream("POST", self.url, json=body) as response:
                    if response.status_code == httpx.codes.OK:
                        return self._read(response)
                    cause = f"status {response.status_code}"
                    if response.status_code not in WORTH_ANOTHER_TRY:
                        break
            except httpx.HTTPError as error:
                cause = type(error).__name__
        raise Outage(f"env.retriever: no passages from {self.url} at try {attempt + 1}: {cause}")

    def _read(self, response: httpx.Response) -> bytes:
        deadline, content = time.monotonic() + self.seconds, bytearray()
        for piece in response.iter_bytes():
            content += piece
            if len(content) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                raise httpx.ReadTimeout("the reply does not end")
        return bytes(content)

    def _headers(self) -> dict[str, str]:
        if self.key_env is None:
            return {}
        key = os.environ.get(self.key_env, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise InputError("env.retriever.key_env: the environment variable that it names holds no key")
        return {"Authorization": f"Bearer {key}"}


def _passage(hit: Any) -> Passage:
    document = hit.get("document", hit)
    if isinstance(document, str):
        document = {"contents": document}
    if "text" in document:
        title, text = document.get("title") or "", document["text"]
    else:
        title, text = titled(document["contents"])
    return Passage(title_of(title or document.get("title") or f"{UNTITLED}{document.get('id', '')}"), tidy(text))
