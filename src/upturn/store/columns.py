"""Finding the fields that an environment needs among a user's columns."""

from collections.abc import Mapping
from typing import Any

from upturn.errors import InputError, suggestion
from upturn.records import Split
from upturn.store.folders import split_named
from upturn.store.formats.cells import as_text, as_value
from upturn.store.formats.sheets import bare_name, column_name

Fields = Mapping[str, tuple[str, ...]]  # What an environment needs of a row, and the columns that usually hold it.
# verl's layout. Search-R1 keeps its list of answers one level further in.
VERL: Fields = {"question": ("prompt",), "answer": ("reward_model.ground_truth.target", "reward_model.ground_truth")}
_ABSENT = object()


class Columns:
    def __init__(self, fields: Fields, mapped: Mapping[str, str], setting: str) -> None:
        self.setting = setting
        known = {**fields, "split": fields.get("split", ())}
        for field in mapped.keys() - known.keys():
            raise InputError(f"{setting}: there is no field {field}; {suggestion(field, known)}")
        self.paths = {field: _usual(field, usual) for field, usual in known.items()}
        self.paths |= {field: (column_name(own),) if own else () for field, own in mapped.items()}
        self.mapped = dict(mapped)
        self.missing = {field for field, own in mapped.items() if own}
        firsts = [paths[0] for field, paths in self.paths.items() if paths and field != "split"]
        names = [*firsts, *(path for field, paths in self.paths.items() if field != "split" for path in paths)]
        self.expect = tuple(dict.fromkeys([*names, *(name.partition(".")[0] for name in names)]))
        self.bare_names = {bare_name(name) for name in self.expect}

    def fill(self, cells: dict[str, Any], where: str) -> None:
        """Put each field into the row under its own name."""
        found = {}
        for field, paths in self.paths.items():
            for path in paths:
                value = cells.get(path, _ABSENT)
                if value is _ABSENT and "." in path:
                    value = _nested(cells, path, where)
                if value is not _ABSENT:
                    found[field] = _asked(value, where) if "prompt" in (path, field) or field == "question" else value
                    break
        for field in self.mapped.keys() - found.keys():
            cells.pop(field, None)
        self.missing.difference_update(found)
        cells |= found

    def split_of(self, cells: Mapping[str, Any], where: str, named: Split | None) -> Split | None:
        """The row's own, or else the one that its file or sheet is named for."""
        if own := as_text(cells.get("split"), where, "split").strip():
            if split := split_named(own):
                return split
            raise InputError(
                f"{where}: split is {own!r:.40}, but should be train, validation or test. "
                f"If the column means something else, set {self.setting}.split to ''"
            )
        if named or "extra_info" not in cells or "split" in self.mapped:
            return named
        # verl's. A file's name counts for more, since many of its scripts write `train` into every row.
        return split_named(own) if isinstance(own := _nested(cells, "extra_info.split", where), str) else None

    def require_mapped(self, source: str, example: Mapping[str, Any]) -> None:
        for field in sorted(self.missing):
            own = self.mapped[field]
            raise InputError(
                f"{source}: {self.setting}.{field} is {own}, but no row has it; {suggestion(column_name(own), example)}"
            )


def _usual(field: str, names: tuple[str, ...]) -> tuple[str, ...]:
    """What verl grades by comes before the usual names, of which `solution` is often a long one."""
    verl = VERL.get(field, ())
    order = (field, *verl, *names) if field == "answer" else (field, *names, *verl)
    return tuple(dict.fromkeys(map(column_name, order)))


def _nested(cells: Mapping[str, Any], path: str, where: str) -> Any:
    head, *steps = path.split(".")
    value = cells.get(head, _ABSENT)
    for step in steps:
        value = as_value(value, where, head)
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict):
            named = (item for key, item in value.items() if bare_name(str(key)) == bare_name(step))
            value = value[step] if step in value else next(named, _ABSENT)
        else:
            return _ABSENT
    return value


def _asked(prompt: Any, where: str) -> Any:
    """Of a prompt that is a list of messages, the user's last."""
    messages = as_value(prompt, where, "prompt") if isinstance(prompt, str) and prompt.startswith("[{") else prompt
    if not isinstance(messages, list) or not all(isinstance(m, dict) and "role" in m for m in messages):
        return prompt
    content = next((message.get("content") for message in reversed(messages) if message["role"] == "user"), None)
    if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
        return "\n".join(str(part["text"]) for part in content)
    return content
