"""Whether a short answer is the wanted one."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d+)?(?:\.\d+)?(?<=\d)", re.ASCII)


def canonical(text: str) -> str:
    """Case, articles and the punctuation around words do not count. A number counts by its value."""
    plain = unicodedata.normalize("NFKC", text[:1000]).casefold().replace("\u2212", "-").strip().rstrip(".!")
    if NUMBER.fullmatch(plain):
        whole, _, part = f"{Decimal(plain.replace(',', '')):f}".partition(".")
        return f"{whole}.{part}".rstrip("0").rstrip(".")
    words = re.findall(r"(?<!\w)-?\d+(?:[.:/]\d+)*|\w+", plain)
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words) or plain


def is_right(given: str, answers: Iterable[str]) -> bool:
    return bool(given.strip()) and canonical(given) in map(canonical, answers)
