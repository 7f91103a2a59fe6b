"""Answers as spreadsheets write numbers."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Literal

from upturn.envs.problems import Unusable
from upturn.errors import InputError
from upturn.store.sources import Row

DecimalMark = Literal[".", ","]
BY_PROGRAMS = {".json", ".jsonl", ".ndjson", ".parquet", ".arrow"}  # There, as in MATH, 2,5 is a list of two.
SPACED = re.compile(r"[-+]?\d{1,3}(?:[ \xa0\u202f\u2009'’]\d{3})+(?:[.,]\d+)?")
WITH_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?(?:[eE][-+]?\d+)?")
WITH_POINT = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?")
MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DATE = re.compile(rf"\d\d?-{MONTH}|{MONTH}-\d\d|\d{{4}}-\d\d-\d\d(?:[ T][\d:]+)?")


def as_plain_number(text: str, mark: DecimalMark | None) -> str:
    """What is no number stays as it is."""
    if DATE.fullmatch(text):
        raise Unusable("the answer is a date, as a spreadsheet makes of a fraction")
    text = _ungrouped(text)
    return text.replace(".", "").replace(",", ".") if mark == "," and WITH_COMMA.fullmatch(text) else text


def require_clear_numbers(files: Mapping[str, list[Row]], mark: DecimalMark | None) -> None:
    for name, rows in files.items():
        for row in () if BY_PROGRAMS & set(PurePath(name.lower()).suffixes) else rows:
            text = _ungrouped(written := row.text("answer"))
            if re.fullmatch(r"\(\d+(?:\.\d+)?\)", text):
                raise InputError(f"{row.where}: the answer is {written:.40}; write it with a minus sign, or bare")
            if mark is None and WITH_COMMA.fullmatch(text) and not WITH_POINT.fullmatch(text):
                raise InputError(
                    f"{row.where}: the answer is {written:.40}. If decimals follow a comma, set env.decimal_mark "
                    "to ','; if it is a list, to '.'"
                )


def _ungrouped(text: str) -> str:
    text = re.sub(r"\A(\d[\d.,]*)-\Z", r"-\1", text)
    return re.sub(r"[^-+\d.,]", "", text) if SPACED.fullmatch(text) else text
