"""The type of a spreadsheet's column. A column becomes numbers or dates only if every cell can be read one way."""

import json
import math
import re
import unicodedata
from datetime import date
from typing import Any, Literal

from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.store.formats.cells import Doubtful, Shown

Mark = Literal[".", ","]
# Among numbers or dates these are blanks. Among words they are words: NA is Namibia.
MISSING = re.compile(r"[-–—?.]|--|n/?a|n\.a\.|nan|-?inf|null|none|nil|\\N|#[a-z/0]+[!?]?", re.IGNORECASE)
CURRENCY = re.compile(r"^([-+(]?)\s*([$€£¥₹]|USD|EUR|GBP|CHF)\s*|\s*([$€£¥₹]|USD|EUR|GBP|CHF)(?=\)?$)")
DATE = re.compile(r"(\d{1,2}|\d{4})([./-])(\d{1,2})\2(\d{4}|\d{1,2})(?:[ T](\d{1,2})(:\d\d(?::\d\d)?))?", re.ASCII)
MAX_DIGITS = 18  # More do not fit SQLite's integers, and are an identifier anyway.
MOSTLY = 0.6
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
SPELT_DATE = re.compile(rf"(?:(\d\d?)[ -]{_MONTH}|{_MONTH} (\d\d?)),?[ -](\d{{4}})", re.IGNORECASE | re.ASCII)
NAMES_A_DATE = re.compile(r"(^|[\W_])(date|datum|day|born|since|until|due)($|[\W_])|[ _](at|on)$", re.IGNORECASE)
SERIAL_DAYS = (10_000, 73_050)  # How a spreadsheet holds the dates from 1927 to 2099.
NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: ord("-")}  # Full-width forms, and the minus.


def _form(mark: str, others: str) -> re.Pattern[str]:
    whole = rf"0|[1-9]\d*|[1-9]\d{{0,2}}(?P<group>[{others} '’\xa0\u202f])(?:\d{{2,3}}(?P=group))*\d{{3}}"
    return re.compile(rf"-?(?=[{mark}]?\d)(?:{whole})?(?:[{mark}]\d+(?:[eE][-+]?\d+)?|[eE][-+]\d+)?", re.ASCII)


FORMS: dict[Mark, re.Pattern[str]] = {".": _form(".", ","), ",": _form(",", ".")}


class Column:
    def __init__(self, name: str, places: list[str], cells: list[Any]) -> None:
        self.name, self.places = name, places
        self.values = [_plain(place, name, cell) for place, cell in zip(places, cells, strict=True)]
        texts = dict.fromkeys(value for value in self.values if isinstance(value, str))
        self._texts = [text for text in texts if not MISSING.fullmatch(text)]
        units = {found[2] or found[3] for text in self._texts if (found := CURRENCY.search(text))}
        self._bare = {text: _bare(text) if len(units) < 2 else text for text in self._texts}
        self._is_blank = not self._texts and all(value is None or isinstance(value, str) for value in self.values)
        self.marks = [mark for mark, form in FORMS.items() if all(_fits(form, t) for t in self._bare.values())]

    def typed(self, mark: Mark | None) -> tuple[str, list[Any]]:
        """Its SQLite type and values. `mark` decides where the column itself does not."""
        if any(isinstance(value, bytes) for value in self.values):
            return "BLOB", self.values
        if self.marks and not self._is_blank:
            return self._numbers(mark)
        if dates := self._dates():
            return "TEXT", [dates.get(value) for value in self.values]
        self._warn_if_mostly_numbers()
        return "TEXT", [value if value is None else str(value) for value in self.values]

    def _numbers(self, mark: Mark | None) -> tuple[str, list[Any]]:
        marks = [mark] if mark in self.marks else self.marks
        read = {}
        for text, bare in self._bare.items():
            read[text], *others = {_number(bare, mark) for mark in marks}
            if others:
                raise InputError(
                    f"{self._place(text)}: {self.name} is {text}, which may be {_number(bare, '.')} or "
                    f"{_number(bare, ',')}; set env.decimal_mark to '.' or ','"
                )
        values = [read.get(value) if isinstance(value, str) else value for value in self.values]
        self._warn_if_serial_dates([value for value in values if value is not None])
        whole = all(value is None or (value == int(value) and abs(value) < 10**MAX_DIGITS) for value in values)
        return ("INTEGER", [value if value is None else int(value) for value in values]) if whole else ("REAL", values)

    def _dates(self) -> dict[Any, str]:
        """In ISO form, so that they sort and SQLite's functions take them."""
        found = [DATE.fullmatch(SPELT_DATE.sub(_in_figures, text)) for text in self._texts]
        if not all(found) or not all(value is None or isinstance(value, str) for value in self.values):
            return {}
        readings = [[_iso(match, day_first) for match in found if match] for day_first in (True, False)]
        possible = [reading for reading in readings if all(reading)]
        if len(possible) == 2 and possible[0] != possible[1]:
            text = next(text for text, a, b in zip(self._texts, *possible, strict=True) if a != b)
            warn_once(
                f"{self._place(text)}: {self.name} is {text}, and no row says whether the day or the month is first, "
                "so the column stays as it is written; save dates as 2024-12-31"
            )
            return {}
        return dict(zip(self._texts, possible[0], strict=True)) if possible else {}

    def _warn_if_serial_dates(self, numbers: list[Any]) -> None:
        words, (least, most) = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name), SERIAL_DAYS
        if NAMES_A_DATE.search(words) and all(least <= number <= most for number in numbers):
            place = next(place for place, value in zip(self.places, self.values, strict=True) if value is not None)
            warn_once(f"{place}: {self.name} is {numbers[0]}, and stays a number; save dates as 2024-12-31")

    def _warn_if_mostly_numbers(self) -> None:
        odd = min(([t for t, bare in self._bare.items() if not _fits(form, bare)] for form in FORMS.values()), key=len)
        count = len({value for value in self.values if value is not None})
        if odd and len(odd) <= (1 - MOSTLY) * count and not all(text.isdigit() for text in odd):
            warn_once(f"{self._place(odd[0])}: {self.name} is {odd[0]!r:.40}, so the column is text and not numbers")

    def _place(self, text: str) -> str:
        return self.places[self.values.index(text)]


def _plain(place: str, column: str, cell: Any) -> Any:
    if isinstance(cell, Doubtful) and not MISSING.fullmatch(cell):
        raise InputError(f"{place}: {column} {cell.why}")
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, dict | list):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, str):
        text = unicodedata.normalize("NFC", cell.rstrip("\0").strip().encode("utf-8", "replace").decode())
        return text.lower() if text.lower() in ("true", "false") else text or None
    if isinstance(cell, float):
        return (float(cell) if isinstance(cell, Shown) else cell) if math.isfinite(cell) else None
    return str(cell) if isinstance(cell, int) and abs(cell) >= 10**MAX_DIGITS else cell


def _bare(text: str) -> str:
    """Without its currency, and with a minus for an accountant's brackets."""
    text = CURRENCY.sub(lambda found: found[1] or "", text.translate(NARROW))
    if text[:1] + text[-1:] == "()" or (text.endswith("-") and text[:1].isdigit()):
        return "-" + text.strip("()-").strip()
    return text


def _fits(form: re.Pattern[str], text: str) -> bool:
    """A leading zero or plus makes a code or a telephone number, and so do more digits than a number can hold."""
    text = text.removesuffix("%").rstrip()
    if len(text) > 40 or not form.fullmatch(text) or re.search(r"[eE][-+]?\d{3}", text):
        return False
    return not (text.lstrip("-").isdigit() and len(text.lstrip("-")) > MAX_DIGITS)


def _number(text: str, mark: str) -> int | float:
    plain = re.sub(rf"[^-+0-9eE{mark}]", "", text).replace(mark, ".")
    if text.endswith("%"):  # As a spreadsheet holds it.
        return float(f"{float(plain) / 100:.15g}")
    return int(plain) if plain.lstrip("-").isdigit() else float(plain)


def _in_figures(match: re.Match[str]) -> str:
    return f"{match[5]}-{MONTHS.index((match[2] or match[3]).lower()) + 1}-{match[1] or match[4]}"


def _iso(match: re.Match[str], day_first: bool) -> str:
    first, sign, second, third, hour, rest = match.groups()
    if len(first) == 4:
        parts = first, second, third
    elif len(third) == 4:
        parts = (third, second, first) if day_first or sign == "." else (third, first, second)
    else:
        return ""
    try:
        return date(*map(int, parts)).isoformat() + (f" {int(hour):02}{rest}" if hour else "")
    except ValueError:
        return ""
