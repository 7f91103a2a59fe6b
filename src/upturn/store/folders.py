"""Which files of a folder hold its rows, and the splits that their names give them."""

import re
from functools import lru_cache
from pathlib import Path

from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.records import Split
from upturn.store.readers import is_table, unpacked_name

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development", "eval", "evaluation"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}
# What operating systems, editors and git leave in a folder.
LITTER = re.compile(r"\..*|~\$.*|.*~|#.*#|__MACOSX|__pycache__|thumbs\.db|desktop\.ini", re.IGNORECASE)
# What `datasets` keeps beside the rows. Its caches are the results of `map`, and not the data set.
METADATA = re.compile(r"(dataset_infos?|dataset_dict|state|croissant|package(-lock)?)\.json|cache-\w+\.arrow")
UNREAD_TABLES = (".ods", ".numbers", ".xlsb", ".zip", ".tar", ".tgz", ".7z", ".zst", ".pkl", ".orc", ".avro")


def files_in(path: Path) -> list[Path]:
    """The file itself, or all in a folder but the hidden ones and editors' locks and backups."""
    if not path.exists():
        name = path.as_posix()
        hub_like = re.fullmatch(r"[\w-]+/[\w.-]+", name) and not path.parent.exists() and not is_table(path)
        hint = f"; for the Hugging Face data set of that name, write hf://{name}" if hub_like else ""
        raise InputError(f"{path}: no such file or folder{hint}")
    if not path.is_dir():
        return [path]
    return _files_under(path, {path.resolve()})


def _files_under(folder: Path, seen: set[Path]) -> list[Path]:
    try:
        entries = sorted(entry for entry in folder.iterdir() if not LITTER.fullmatch(entry.name))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    files = []
    for entry in entries:
        if entry.is_file():
            files.append(entry)
        elif not entry.exists():
            warn_once(f"{entry}: this link leads nowhere, and is not read")
        elif entry.is_dir() and entry.resolve() not in seen:
            seen.add(entry.resolve())
            files += _files_under(entry, seen)
    return files


def tables_in(folder: Path) -> list[Path]:
    """The files that may hold rows. Excel saves a table as `.txt` too."""
    tables = []
    for file in files_in(folder):
        ending = unpacked_name(file).suffix.lower()
        if ending in UNREAD_TABLES:
            warn_once(f"{file}: this kind of file is not read; unpack it, or save it as .xlsx, CSV or JSONL")
        elif (is_table(file) or ending == ".txt") and not METADATA.fullmatch(file.name):
            tables.append(file)
    return tables


@lru_cache(maxsize=256)  # It is asked about every row of a column of splits.
def split_named(*names: str) -> Split | None:
    """By the first of these that has a split among its words. One that has two, such as `train_test`, has none."""
    for name in names:
        stem = unpacked_name(Path(name)).stem if is_table(Path(name)) else name
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).lower())
        if found := {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES} - _weak(words):
            return found.pop() if len(found) == 1 else None
    return None


def _weak(words: list[str]) -> set[str]:
    """`eval` alone is a split. In `HumanEval` and `math_eval_test` it is part of a name."""
    said = [word for word in words if SPLIT_NAMES.get(word) == "validation"]
    is_name = len([word for word in words if word != "of"]) > 1 and all(word.startswith("eval") for word in said)
    return {"validation"} if is_name else set()
