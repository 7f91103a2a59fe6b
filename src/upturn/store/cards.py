"""A Hugging Face data set's card: the head of its README says which files make each config and each split."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from upturn.errors import InputError, suggestion
from upturn.records import Split
from upturn.store.folders import split_named
from upturn.store.readers import read_text
from upturn.store.yaml import parse_yaml

CARD = "README.md"


def configs_in(folder: Path) -> dict[str, dict[str, Any]]:
    """By name. A folder with no card, or with a README of another kind, has none."""
    text = read_text(folder / CARD) if (folder / CARD).is_file() else ""
    head = re.match(r"\s*---\n(.*?)\n---", text, re.DOTALL)
    if not head or not re.search("^configs:", head[1], re.MULTILINE):
        return {}
    card = parse_yaml(f"\n{head[1]}", folder / CARD)
    listed = [config for config in _many(card["configs"]) if isinstance(config, dict)]
    return {str(config.get("config_name", "default")): config for config in listed}


def choose_files(
    source: str, names: Sequence[str], configs: dict[str, dict[str, Any]], part: str = ""
) -> dict[str, Split | None]:
    """Those of the `names` that belong to a config, or else lie in a folder, with their splits."""
    if configs and not part:
        defaults = [name for name, config in configs.items() if config.get("default") or name == "default"]
        if not defaults and len(configs) > 1:
            raise InputError(
                f"{source}: the data set has several configs; add one to its path: {', '.join(configs):.300}"
            )
        part = (defaults or list(configs))[0]
    if part in configs:
        folder = f"{configs[part]['data_dir']}/" if configs[part].get("data_dir") else ""
        patterns = [(_glob(folder + path), split) for path, split in _data_files(configs[part])]
    else:
        patterns = [(re.compile(f"{re.escape(part)}(/.*)?" if part else ".*"), None)]
    found = {
        name: split_named(split) if split else split_named(*reversed(name.split("/")))
        for name in names
        for pattern, split in patterns
        if pattern.fullmatch(name)
    }
    if part and not found and part not in configs:
        choices = list(configs) or {name.partition("/")[0] for name in names}
        raise InputError(f"{source}: the data set has no config or folder {part}; {suggestion(part, choices):.300}")
    return found


def _data_files(config: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    for entry in _many(config.get("data_files") or "**"):
        if not isinstance(entry, dict):
            yield str(entry), None
            continue
        by_split = {entry.get("split"): entry["path"]} if "path" in entry else entry
        yield from ((str(path), split and str(split)) for split, paths in by_split.items() for path in _many(paths))


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _glob(pattern: str) -> re.Pattern[str]:
    from fsspec.utils import glob_translate  # What `datasets` matches them with.

    return re.compile(glob_translate(re.sub(r"\*\*(?=[^/])", "**/*", pattern.removeprefix("./"))))
