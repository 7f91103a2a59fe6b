"""Answers as spreadsheets write numbers."""

import re
from collections.abc import Mapping
from pathlib import PurePath

from upturn.envs.problems import Unusable
from upturn.notices import warn_once
from upturn.store.formats.delimited import WITH_COMMA, WITH_POINT
from upturn.store.sources import Row

BY_PROGRAMS = {".json", ".jsonl", ".ndjson", ".parquet", ".arrow"}
SPACED = re.compile(r"[-+]?\d{1,3}(?:[ \xa0\u202f\u2009'’]\d{3})+(?:\.\d+)?")
MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DATE = re.compile(rf"\d\d?-{MONTH}|{MONTH}-\d\d|\d{{4}}-\d\d-\d\d(?:[ T][\d:]+)?")


def as_plain_number(text: str) -> str:
    """What is no number stays as it is."""
    if DATE.fullmatch(text):
        raise Unusable("the answer is a date, as a spreadsheet makes of a fraction")
    text = re.sub(r"\A(\d[\d.,]*)-\Z", r"-\1", text)
    return re.sub(r"[^-+\d.]", "", text) if SPACED.fullmatch(text) else text


def warn_of_unclear_numbers(files: Mapping[str, list[Row]]) -> None:
    """Of the first in each file. They are not refused, since MATH has answers such as -2,1."""
    for name, rows in files.items():
        for row in () if BY_PROGRAMS & set(PurePath(name.lower()).suffixes) else rows:
            text = row.text("answer")
            if re.fullmatch(r"\(\d+(?:\.\d+)?\)", text):
                cause = "is not taken for a negative number; write those with a minus sign"
            elif WITH_COMMA.fullmatch(text) and not WITH_POINT.fullmatch(text):
                cause = "is taken for a list; write decimals with a point"
            else:
                continue
            warn_once(f"{row.where}: the answer {text:.40} {cause}")
            break
