"""Stores calls and feedback, after the user's hook has redacted them. What the hook fails on is not stored."""

import logging
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import Any

from upturn.engines.rendering import Renderer
from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.records import Message, Turn
from upturn.store.images import images_in
from upturn.store.served import Feedback, ServedCall, write_calls, write_feedback

logger = logging.getLogger(__name__)
Redactor = Callable[[str], str | None]  # None: do not store what holds this text.
FLUSH_SECONDS, FLUSH_ROWS, MOST_ROWS = 30.0, 1000, 20_000
STRUCTURE, DATA = ("role", "type"), ("content", "arguments", "parameters")


class _Withheld(Exception):
    pass


class Recorder:
    """The hook runs in the thread that writes, so it slows no reply."""

    def __init__(self, folder: Path, redact: Redactor | None = None, seconds: float = FLUSH_SECONDS) -> None:
        try:
            if not folder.exists():  # People's conversations must not slip into a commit.
                folder.mkdir(parents=True)
                (folder / ".gitignore").write_text("*\n")
            (probe := folder / f".{secrets.token_hex(4)}").touch()
            probe.unlink()
        except OSError as error:
            raise InputError(f"{folder}: nothing can be recorded here: {error.strerror}") from None
        self.folder, self.seconds, self._redact = folder.absolute(), seconds, redact
        self._queue: Queue[Callable[[], ServedCall | Feedback]] = Queue(MOST_ROWS)
        self._calls: list[ServedCall] = []
        self._feedback: list[Feedback] = []
        self._due, self._is_closed = Event(), False
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def add_call(
        self, turn: Turn, seen: Sequence[Message], tools: Sequence[Mapping[str, Any]], renderer: Renderer
    ) -> None:
        call = ServedCall(turn, datetime.now(UTC), tuple(seen), tuple(tools))
        self._add(partial(self._redacted, call, renderer) if self._redact else lambda: call)

    def add_feedback(self, call_id: str, score: float | None, text: str) -> None:
        time = datetime.now(UTC)
        self._add(lambda: Feedback(call_id, time, score, self._text(text) if self._redact and text else text))

    def close(self) -> None:
        self._is_closed = True
        self._due.set()
        self._thread.join()

    def _add(self, make: Callable[[], ServedCall | Feedback]) -> None:
        try:
            self._queue.put_nowait(make)
        except Full:
            logger.warning("A record is lost: %d are waiting to be written to %s.", MOST_ROWS, self.folder)
        if self._queue.qsize() == FLUSH_ROWS:
            self._due.set()

    def _work(self) -> None:
        is_last = False
        while not is_last:
            self._due.wait(self.seconds)
            self._due.clear()
            is_last = self._is_closed
            self._take()
            self._write()

    def _take(self) -> None:
        while len(self._calls) + len(self._feedback) < MOST_ROWS:
            try:
                row = self._queue.get_nowait()()
            except Empty:
                return
            except _Withheld:
                continue
            except Exception as error:  # Its message might quote the text.
                logger.warning("A record is not stored: the redaction hook raised %s.", type(error).__name__)
                continue
            if isinstance(row, ServedCall):
                self._calls.append(row)
            else:
                self._feedback.append(row)

    def _write(self) -> None:
        now = datetime.now(UTC)
        place, name = self.folder / f"{now:%Y-%m-%d}", f"{now:%H%M%S}-{secrets.token_hex(4)}"
        try:
            if self._calls:
                write_calls(place, name, self._calls)
                self._calls = []
            if self._feedback:
                write_feedback(place, name, self._feedback)
                self._feedback = []
        except OSError as error:
            logger.warning("%s cannot be written, and is tried again: %s", place, error)

    def _redacted(self, call: ServedCall, renderer: Renderer) -> ServedCall:
        """Ids spell their text, so they are redacted too. A reply that is changed was not sampled, and is given."""
        if images_in(call.seen, [call.turn]):
            warn_once("calls with images are not recorded, since the redaction hook cannot read them")
            raise _Withheld
        text = lru_cache(None)(self._text)

        def within(value: Any, *, is_data: bool = False) -> Any:
            """In the data, keys are text too. Around it, they and the values of a few are the messages' own."""
            if isinstance(value, Mapping) and is_data:
                return {text(str(key)): within(inner, is_data=True) for key, inner in value.items()}
            if isinstance(value, Mapping):
                return {k: inner if k in STRUCTURE else within(inner, is_data=k in DATA) for k, inner in value.items()}
            if isinstance(value, list | tuple):
                return tuple(within(inner, is_data=is_data) for inner in value)
            if isinstance(value, int | float) and not isinstance(value, bool):  # A card's number may be one.
                return value if (changed := text(str(value))) == str(value) else changed
            return text(value) if isinstance(value, str) and value else value

        turn = call.turn
        prompt, sampled = (renderer.rewritten(ids, text) for ids in (turn.prompt_ids, turn.sampled_ids))
        turn = replace(turn, prompt_ids=prompt, message=within(turn.message), observation=within(turn.observation))
        if sampled != turn.sampled_ids:
            turn = replace(turn, sampled_ids=sampled or renderer.stop_ids[:1], logprobs=None, given=True)
        return replace(call, turn=turn, seen=within(call.seen), tools=within(call.tools))

    def _text(self, text: str) -> str:
        assert self._redact
        if (changed := self._redact(text)) is None:
            raise _Withheld
        if not isinstance(changed, str):
            raise TypeError
        return changed
