"""A page's accessibility tree as short text: a line for each block, and a name in brackets for each control."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Node = Mapping[str, Any]  # As the DevTools protocol has it, with `children` in the place of their ids.
FIELDS = frozenset({"textbox", "searchbox", "combobox", "spinbutton", "slider", "Date", "DateTime", "InputTime"})
CONTROLS = FIELDS | {"link", "button", "checkbox", "radio", "switch", "tab", "option", "DisclosureTriangle"}
CONTROLS |= {"menuitem", "menuitemcheckbox", "menuitemradio", "treeitem"}
GROUPS = frozenset({"navigation", "dialog", "alertdialog", "alert", "table", "grid", "menu", "tablist", "Iframe"})
CELLS = frozenset({"cell", "gridcell", "columnheader", "rowheader", "LayoutTableCell"})
INLINE = frozenset({"strong", "emphasis", "code", "mark", "time", "LabelText", "superscript", "subscript", "Abbr"})
UNSEEN = frozenset({"InlineTextBox", "ListMarker"})
STATES = ("checked", "pressed", "selected", "expanded", "disabled")
MAX_NAME_CHARS, MAX_DEPTH, MAX_CHOICES = 60, 200, 20


def key_of(name: str) -> str:
    return " ".join(name.casefold().split())


@dataclass
class Tree:
    lines: list[str] = field(default_factory=list)
    controls: dict[str, int] = field(default_factory=dict)  # The DOM node of each, by the key of its name.
    _words: list[str] = field(default_factory=list)
    _indent: int = 0

    @classmethod
    def of(cls, root: Node) -> "Tree":
        tree = cls()
        tree._visit(root, 0)
        tree._end_line()
        return tree

    def control(self, name: str) -> int | None:
        """It may be written as the tree shows it, with its role and brackets."""
        role, _, rest = name.partition("[")
        bracketed = "" if ":" in role else rest.rpartition("]")[0]
        return self.controls.get(key_of(name)) or self.controls.get(key_of(bracketed))

    def _visit(self, node: Node, depth: int, *, in_cell: bool = False) -> None:
        role, name = _text(node, "role"), _text(node, "name")
        is_ignored = node.get("ignored", False)
        if role in UNSEEN or depth > MAX_DEPTH:
            return
        if not is_ignored and role in ("StaticText", "image"):
            self._words += [name if role == "StaticText" else f"image {name}"] if name else []
            return
        if not is_ignored and role in CONTROLS and "backendDOMNodeId" in node:
            self._add_control(node, role, name)
            if role != "treeitem":
                return
        is_group = not is_ignored and role in GROUPS
        is_block = is_group or not (is_ignored or in_cell or role in INLINE | CELLS)
        if is_block:
            self._end_line()
        if is_group:
            self._words.append(f"{role.lower()} {name}".strip())
            self._end_line()
        elif role == "heading" or (role in CELLS and self._words):
            self._words.append("|" if role in CELLS else role)
        self._indent += is_group
        for child in node["children"]:
            self._visit(child, depth + 1, in_cell=role in CELLS or (in_cell and not is_group))
        if is_block:
            self._end_line()
        self._indent -= is_group

    def _add_control(self, node: Node, role: str, name: str) -> None:
        if name and self._words[-1:] == [name] and role not in ("link", "button"):  # Its label.
            self._words.pop()
        role = "button" if role == "DisclosureTriangle" else role.lower()
        first = shown = name[:MAX_NAME_CHARS].strip() or role
        count = 1
        while key_of(shown) in self.controls:
            shown = f"{first} #{(count := count + 1)}"
        self.controls[key_of(shown)] = node["backendDOMNodeId"]
        properties = {own["name"]: own["value"].get("value") for own in node.get("properties", ())}
        self._words += [f"{role} [{shown}]", *(state for state in STATES if properties.get(state) in (True, "true"))]
        if _text(node, "role") in FIELDS and (value := _text(node, "value")):
            self._words.append(f"= {value}")
        if role == "combobox" and (choices := _choices(node["children"])):
            self._words.append(f"(of {', '.join(choices[:MAX_CHOICES])}{', ...' * (len(choices) > MAX_CHOICES)})")

    def _end_line(self) -> None:
        if self._words:
            self.lines.append(" " * self._indent + " ".join(self._words))
        self._words = []


def _text(node: Node, key: str) -> str:
    return " ".join(str(node.get(key, {}).get("value", "")).split())


def _choices(nodes: Sequence[Node]) -> list[str]:
    found = ([_text(own, "name")] if _text(own, "role") == "option" else _choices(own["children"]) for own in nodes)
    return [name for names in found for name in names]
