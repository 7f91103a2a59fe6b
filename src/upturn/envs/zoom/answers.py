"""Whether a short answer is the wanted one."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+"
# A dash between two letters only joins words.
TOKEN = re.compile(rf"(?P<number>{NUMBER})|[^\W\d]+|[<>=≤≥+/#*^]|(?<![^\W\d])-|-(?![^\W\d])")


def canonical(text: str) -> str:
    """Case, a leading article and punctuation do not count, but signs do. A number counts by its value."""
    plain = unicodedata.normalize("NFKC", text[:1000]).casefold().replace("\u2212", "-").strip().strip("*")
    plain = re.sub(r"^(?:an?|the)\s+(?=\w)", "", plain)
    return " ".join(_value(own[0]) if own["number"] else own[0] for own in TOKEN.finditer(plain)) or plain


def is_right(given: str, answers: Iterable[str]) -> bool:
    return bool(given.strip()) and canonical(given) in map(canonical, answers)


def _value(number: str) -> str:
    whole, _, part = f"{Decimal(number.replace(',', '')):f}".partition(".")
    return f"{whole}.{part}".rstrip("0").rstrip(".")
