"""Forms in which two results or short answers are compared."""

import json
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any

NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,2}(,\d{3}){1,9}|[1-9]\d{0,27})(\.\d{1,27})?")  # Not 007, which is a name.


def exact_form(value: Any) -> str:
    """JSON is compared as a value, and other text letter for letter."""
    if isinstance(value, str):
        text = value
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = text
        if isinstance(value, str):
            return value.strip()
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def loose_form(answer: str) -> str:
    """Without case, spacing, a full stop, or quotes and emphasis around it; and with one spelling for a number."""
    text = " ".join(unicodedata.normalize("NFKC", exact_form(answer)).casefold().split())
    text = text.lstrip("\"'`* ").rstrip("\"'`*. ") or text
    with suppress(ArithmeticError):
        if NUMBER.fullmatch(text):
            return f"{Decimal(text.replace(',', '')).normalize():f}"
    return text
