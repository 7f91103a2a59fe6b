"""The embedded site: a shop's back office, with a list of orders, a page for each, and pages for the staff."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

ROW, LEFT, WIDTH = 32, 160, 128  # In pixels. Each line has its control at the same place, so tasks can say where.
WINDOW = (320, 320)
STYLE = (
    f"body{{margin:0;font:18px sans-serif}}p{{margin:0 8px;height:{ROW}px;line-height:{ROW}px;white-space:nowrap}}"
    f"a,input,button{{position:absolute;left:{LEFT}px;width:{WIDTH}px;height:{ROW - 4}px;box-sizing:border-box;"
    "font:inherit;color:#00c;outline:0}input,button{border:1px solid #444;background:#eee}input{background:#fff}"
)
DEEDS = {"Ship": "shipped", "Cancel": "cancelled"}


class Line(NamedTuple):
    text: str
    kind: Literal["link", "field", "button"] | None = None
    name: str = ""
    path: str = ""

    def html(self) -> str:
        name = escape(self.name)
        control = {
            None: "",
            "link": f'<a href="{escape(quote(self.path))}">{name}</a>',
            "field": f'<input name="{name}" placeholder="{name}" autocomplete=off spellcheck=false>',
            "button": f'<button name="deed" value="{name}">{name}</button>',
        }
        return f"<p>{escape(self.text)} {control[self.kind]}</p>"


@dataclass
class Shop:
    """One episode's."""

    orders: Mapping[str, Mapping[str, Any]]  # By customer: goods, from, to, paid, packer, driver.
    staff: Mapping[str, Mapping[str, str]]  # By name: city, team.
    changes: dict[str, list[str]] = field(default_factory=dict)  # By customer.

    def page(self, path: str) -> list[Line] | None:
        section, _, name = path.removeprefix("/").partition("/")
        if path == "/":
            return [Line(own["goods"], "link", who, f"/order/{who}") for who, own in sorted(self.orders.items())]
        if section == "staff" and name in self.staff:
            return [Line(f"{key} {value}") for key, value in sorted(self.staff[name].items())]
        if section == "order" and (order := self.orders.get(name)):
            return [
                Line(f"from {order['from']} to {order['to']}"),
                *(Line(job, "link", order[job], f"/staff/{order[job]}") for job in ("packer", "driver")),
                Line("paid" if order["paid"] else "unpaid"),
                *(Line("", "button", deed) for deed in DEEDS),
                Line("", "field", "City"),
                Line("", "button", "Save"),
            ]
        return None

    def submit(self, path: str, form: Mapping[str, str]) -> list[Line] | None:
        if (name := path.removeprefix("/order/")) not in self.orders:
            return None
        change = DEEDS.get(form.get("deed", "")) or f"sent to {form.get('City', '').strip().title()}"
        self.changes.setdefault(name, []).append(change)
        return [Line(change, "link", "Orders", "/")]


def html_of(lines: list[Line]) -> str:
    """Enter in a field presses a form's first button, so the field has a form of its own."""
    body = "".join("</form><form method=post>" * (line.kind == "field") + line.html() for line in lines)
    return f'<!doctype html><link rel=icon href="data:,"><style>{STYLE}</style><form method=post>{body}</form>'


def place_of(name: str, lines: list[Line]) -> list[int]:
    """The middle of a control."""
    return [LEFT + WIDTH // 2, ROW * [line.name for line in lines].index(name) + ROW // 2]
