"""From code to an image, in sandboxes that are kept between drawings. What they send back is untrusted."""

import json
import re
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import BoundedSemaphore

from PIL import ImageOps
from PIL.Image import Image as Picture
from PIL.Image import Resampling

from upturn.errors import InputError
from upturn.images import PNG_START, Image
from upturn.images.reading import as_viewed, opened
from upturn.interpreter import STOPPED
from upturn.processes import CORES
from upturn.sandboxes import Process, Sandbox

WORKER = f"{__package__}.worker"  # Sent as text, so no import shows that it matters.
WORKERS = min(CORES, 16)
REMEMBERED_DRAWINGS = 2048
NO_PICTURE = "the code ended without a picture"


class NotDrawn(Exception):
    """The code gives no picture. The message is what its author is told."""


def fitted(picture: Picture, size: int) -> Image:
    """As large as fits, in the middle of a white square."""
    scale = size / max(picture.size)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    picture = picture.resize((width, height), Resampling.LANCZOS)
    left, top = (size - width) // 2, (size - height) // 2
    return Image.of(ImageOps.expand(picture, (left, top, size - width - left, size - height - top), "white"))


class Renderer:
    """Many threads may call it."""

    def __init__(self, sandbox: Sandbox, language: str, size: int) -> None:
        self.sandbox, self.language, self.size = sandbox, language, size
        self._idle: list[Process] = []
        self._places = BoundedSemaphore(WORKERS)
        # The episodes of a group open with the same target at the same moment, and often write the same code.
        self._slot = lru_cache(REMEMBERED_DRAWINGS)(lambda code: list[Image | str]())

    def __call__(self, code: str) -> Image:
        """It raises `NotDrawn`."""
        if not (slot := self._slot(code)):
            with self._places:
                if not slot:
                    slot.append(self._render(code))
        if not isinstance(drawn := slot[0], Image):
            raise NotDrawn(drawn)
        return drawn

    def check(self) -> None:
        self.sandbox.check()
        self._start().close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _start(self) -> Process:
        source = Path(__file__).with_name("worker.py").read_text(encoding="utf-8")
        process = self.sandbox.hold(["python", "-c", source, self.language])
        if (outcome := process.exchange("")).stdout != "ready\n":
            process.close()
            cause = f"it met its limit on {outcome.limit}" if outcome.limit else outcome.stderr.strip()[-200:]
            raise InputError(
                f"env.sandbox cannot load the renderer: {cause.splitlines()[-1] if cause else 'it ended'}. Its Python "
                "needs upturn's extra [draw], as in {use: bubblewrap, python: upturn, seconds: 30.0}"
            )
        return process

    def _render(self, code: str) -> Image | str:
        """One that has died while it was idle is no fault of the code's."""
        try:
            process = self._idle.pop()
        except IndexError:
            return self._render_in(self._start(), code) or NO_PICTURE
        return self._render_in(process, code) or self._render_in(self._start(), code) or NO_PICTURE

    def _render_in(self, process: Process, code: str) -> Image | str | None:
        state = ""
        try:
            outcome = process.exchange(json.dumps([code, self.size]))
            if outcome.status is not None:
                return STOPPED[outcome.limit] if outcome.limit else None
            state, _, answer = outcome.stdout.partition(" ")
        finally:
            if state == "clean":
                self._idle.append(process)
            else:
                process.close()
        return self._read(answer)

    def _read(self, answer: str) -> Image | str:
        with suppress(ValueError, RecursionError, InputError):
            match json.loads(b64decode(answer)):
                case {"error": str(error)}:
                    error = " ".join(error[:400].encode(errors="replace").decode().split())
                    return re.sub(r"(?<= at )0x[0-9a-f]{6,}", "0x...", error)
                case {"png": str(text)} if (png := b64decode(text)).startswith(PNG_START):
                    with opened(png) as picture:
                        if max(picture.size) <= self.size:
                            return fitted(as_viewed(picture), self.size)
        return NO_PICTURE
