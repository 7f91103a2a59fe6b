"""The manual's page of params, from the settings and `params.yaml`: `python -m upturn.project.reference`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from upturn.envs import build_environment
from upturn.project.params import flatten, parse_settings
from upturn.project.scaffold import params_text, presets
from upturn.settings import Settings

OPENING = """\
# Params

<!-- Made from params.yaml and the settings by: python -m upturn.project.reference > docs/params.md -->

Set one in `params.yaml`, or with `upturn run -S section.name=value`. **Default** is that of the `cpu` preset, and
**GPU** that of the `gpu` preset, where it differs. [Other environments](environments.md) have options of their own in
`env`, and change some sizes. [What reruns](pipeline.md#what-reruns) after a change has a table of its own.
"""
HEAD = "| Name | Takes | Default | GPU | Meaning |\n|---|---|---|---|---|"
LINE = re.compile(r"(?P<indent> *)(?P<name>\w+):[^#\n]*(?:# (?P<comment>.*))?")
KINDS = {"integer": "whole", "boolean": "true, false", "string": "text", "array": "list", "object": "map"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


class _Schema(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {"type": "object"}  # A part inside a part.


def page() -> str:
    text, gpu, rows = params_text("cpu", {}), presets()["gpu"], dict[str, list[str]]()
    settings = parse_settings(text)
    environment = build_environment(settings.env)
    values = settings.model_dump(mode="json") | {"rounds": len(settings.rounds)}
    schema = Settings.model_json_schema()
    fields = dict(_fields(schema, schema)) | dict(
        _fields(own := environment.model_json_schema(schema_generator=_Schema), own, "env.")
    )
    fields |= {"env.name": {"type": "string"}, "rounds": {"type": "integer", "minimum": 1}}
    defaults: dict[str, Any] = flatten(values) | {key: {} for key in fields if key not in flatten(values)}
    for key, comment in _comments(text):
        if key in fields:
            section, _, name = key.partition(".") if "." in key else ("The run", "", key)
            other = _code(gpu[key]) if gpu.get(key, defaults[key]) != defaults[key] else ""
            cells = [f"`{name}`", _taken(fields[key]), _code(defaults[key]), other, _prose(comment)]
            rows.setdefault(section, []).append(f"| {' | '.join(cells)} |")
    return "\n".join([OPENING, "\n\n".join("\n".join([f"## {name}\n", HEAD, *own]) for name, own in rows.items())])


def _comments(text: str) -> Iterator[tuple[str, str]]:
    """Each key with the comment after it, or at the top level, above it."""
    path: list[str] = []
    lines = text.splitlines()
    for before, line in zip(["", *lines], lines, strict=False):
        if found := LINE.fullmatch(line):
            path[len(found["indent"]) // 2 :] = [found["name"]]
            yield ".".join(path), found["comment"] or (before[2:] if before.startswith("# ") else "")


def _fields(schema: Mapping[str, Any], root: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, field in schema["properties"].items():
        own = root["$defs"][field["$ref"].rpartition("/")[2]] if "$ref" in field else field
        if "properties" in own:
            yield from _fields(own, root, f"{prefix}{name}.")
        elif name != "format" and f"{prefix}{name}" != "env":
            yield f"{prefix}{name}", own


def _taken(field: Mapping[str, Any]) -> str:
    if "anyOf" in field:
        return ", ".join(dict.fromkeys(map(_taken, field["anyOf"])))
    if choices := field.get("enum") or ("const" in field and [field["const"]]):
        return ", ".join(map(_code, choices))
    bounds = [f"{sign} {field[key]:g}" for key, sign in BOUNDS.items() if key in field]
    return " ".join([KINDS.get(kind := field.get("type", "any"), kind), *bounds])


def _code(value: object) -> str:
    return f"`{value if isinstance(value, str) and value.strip('.,') else json.dumps(value)}`"


def _prose(comment: str) -> str:
    """Examples in brackets are code."""
    return re.sub(r"[\[{].*[\]}]", lambda found: f"`{found[0]}`", comment)


if __name__ == "__main__":
    print(page())
