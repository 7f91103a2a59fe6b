"""Warnings: upturn's own are given once, and other libraries' can be kept from the user."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

logger = logging.getLogger(__name__)
_FILTERS = RLock()  # Two threads in `catch_warnings` at once can leave every warning ignored for good.


@cache
def warn_once(message: str) -> None:
    """For what is met again and again, as in a file that one command reads several times."""
    logger.warning("%s", message)


@contextmanager
def no_warnings() -> Iterator[None]:
    with _FILTERS, warnings.catch_warnings(action="ignore"):
        yield
