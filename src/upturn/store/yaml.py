"""YAML 1.2, as DVC reads it: `1e-5` is a number and `no` is a word."""

import io
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from upturn.errors import InputError
from upturn.store.readers import read_text


def parse_yaml(text: str, where: object, *, keep_comments: bool = False) -> Any:
    try:
        if not keep_comments:
            return deepcopy(_plain(text))
        (parser := YAML()).preserve_quotes = True
        return parser.load(text)
    except (YAMLError, RecursionError, ValueError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{where}, line {mark.line + 1}" if mark else where
        raise InputError(f"{place}: this is not YAML: {getattr(error, 'problem', error)}") from None


@lru_cache(maxsize=512)  # The parser is slow, and every use of the settings reads their recipes again.
def _plain(text: str) -> Any:
    return YAML(typ="safe", pure=True).load(text)


def read_yaml(path: Path) -> dict[str, Any]:
    return require_map(parse_yaml(read_text(path), path), path)


def require_map(value: Any, where: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a map of settings, but found {value!r:.40}")
    return value


def set_dotted(values: dict[str, Any], key: str, value: Any) -> None:
    *path, last = key.split(".")
    section = values
    for depth, name in enumerate(path):
        if section.get(name) is None:
            section[name] = {}
        section = section[name]
        if not isinstance(section, dict):
            raise InputError(f"{key}: {'.'.join(path[: depth + 1])} is a single value, with no {last} in it")
    section[last] = value


def dump_yaml(value: Any) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 1000
    writer.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
    writer.dump(value, text)
    return text.getvalue()
