"""One episode in a browser: work the page, then answer."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from upturn.envs import Instance
from upturn.envs.browser.reference import Check, Reference
from upturn.envs.browser.tree import Tree
from upturn.envs.forms import loose_form
from upturn.images import Image, with_images
from upturn.images.geometry import Point, View
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, Observation, Tool, tool, tools_of

if TYPE_CHECKING:
    from upturn.envs.browser.session import Effect, Session
    from upturn.envs.browser.tab import Tab

POINT = re.compile(r"\(?\s*-?[\d.]+\s*,\s*-?[\d.]+\s*\)?")
KEYS = ("Enter", "Tab", "Escape", "Backspace", "Space", "ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight")
WAYS = {"up": -1, "down": 1}
MAX_TYPED_CHARS = 2000
ON_SCREEN = {"click": "x,y from 0,0 to {},{}", "type": "x,y: text"}


@dataclass(frozen=True)
class Rules:
    instruction: str
    tools: Sequence[str]
    shows_tree: bool
    shows_url: bool
    shown_chars: int
    screen: View | None  # None: no screenshots.


class BrowserInstance(Instance):
    def __init__(self, task: Task, rules: Rules, session: "Session") -> None:
        self.task, self.rules, self.session = task, rules, session
        self.reference = None if task.reference is None else Reference.read(task.reference)
        self.said: str | None = None
        self.tree: Tree | None = None  # As it was shown, so a name means what the policy saw.
        self.part = 0  # Of a tree that is too long to show at once.
        self.seen: set[str] = set()
        self.held_at_first: list[bool] = []

    async def opening(self) -> list[Message]:
        effect = await self.session.open(self.task.input.get("start", "/"), self.task.input.get("setup", {}))
        seen = await self.session.do(lambda: self._look(effect))
        self.held_at_first = await self.session.do(self._checks)
        system = [{"role": "system", "content": self.rules.instruction}] if self.rules.instruction else []
        content = "\n".join(filter(None, [self.task.question, seen.text]))
        return [*system, with_images({"role": "user", "content": content}, seen.images)]

    @property
    def tools(self) -> list[Tool]:
        offered = [own for name, own in tools_of(type(self)).items() if name in (*self.rules.tools, "answer")]
        if not (screen := self.rules.screen):
            return offered

        def on_screen(own: Tool) -> Tool:
            place = ON_SCREEN[own.name].format(*screen.extent)
            return replace(own, description=f"{own.description} Or {place}." if self.rules.shows_tree else f"{place}.")

        return [on_screen(own) if own.name in ON_SCREEN else own for own in offered]

    @tool
    async def click(self, name: str) -> Observation:
        """A link or button."""

        async def action(tab: "Tab") -> None:
            if (aim := self._aim(name)) is None:
                raise BadCall(f"the page has no [{name:.40}]" if self.tree else "write x,y")
            await tab.click(aim)

        return await self._act(action)

    @tool
    async def type(self, entry: str) -> Observation:
        """Field: text."""

        async def action(tab: "Tab") -> str:
            for colon in reversed([found.start() for found in re.finditer(":", entry[:100])]):  # Names may have some.
                if (aim := self._aim(entry[:colon])) is not None:
                    return await tab.fill(aim, entry[colon + 1 :].strip().encode(errors="replace").decode())
            raise BadCall("write a field's name, a colon and the text" if self.tree else "write x,y: text")

        if len(entry) > MAX_TYPED_CHARS:
            raise BadCall(f"type at most {MAX_TYPED_CHARS} characters")
        return await self._act(action)

    @tool
    async def press(self, key: str) -> Observation:
        """Such as Enter."""
        if not (known := next((own for own in KEYS if own.lower() == key.strip().lower()), None)):
            raise BadCall(f"the keys are {', '.join(KEYS)}")
        return await self._act(lambda tab: tab.page.keyboard.press(known))

    @tool
    async def scroll(self, way: str) -> Observation:
        """Up or down."""
        if not (sign := WAYS.get(way.strip().lower())):
            raise BadCall("scroll up or down")
        return await self._act(lambda tab: tab.scroll(sign), parts=sign)

    @tool
    async def back(self) -> Observation:
        """To the page before."""
        return await self._act(self.session.back)

    @tool
    async def goto(self, url: str) -> Observation:
        """An address or a path."""
        if not (url.strip() and url.isprintable() and (whole := self.session.origins.whole(url.strip()))):
            return Observation("Error: that address is blocked", signals={"tool_error": 1.0})
        return await self._act(lambda tab: tab.go_to(whole))

    @tool
    async def answer(self, text: str) -> Observation:
        """Or done."""
        self.said = text
        return Observation("", done=True)

    async def verdict(self) -> Verdict | None:
        if (reference := self.reference) is None:
            return None
        # What is right from the start earns nothing, and breaking it costs as much as a missing step.
        goals = list(zip(self.held_at_first, await self.session.do(self._checks), strict=True))
        goals += [(False, reference.accepts(self.said))] if reference.answer else []
        passed = all(now for _, now in goals)
        gained, wanted = sum(now - before for before, now in goals), sum(not before for before, _ in goals)
        signals = {"answered": float(self.said is not None), "partial": max(gained, 0) / max(wanted, 1)}
        vote = loose_form(self.said) if self.said and reference.answer else None
        return Verdict(passed, signals | ({"partial": 1.0} if passed else {}), vote)

    async def close(self) -> None:
        await self.session.close()

    async def _act(self, action: Callable[["Tab"], Awaitable[object]], parts: int = 0) -> Observation:
        async def acted() -> Observation:
            before = self.session.tab.page.url
            effect = await self.session.act(action)
            self.part = self.part + parts if self.session.tab.page.url == before else 0
            return await self._look(effect)

        return await self.session.do(acted)

    def _aim(self, text: str) -> int | Point | None:
        if self.rules.screen and POINT.fullmatch(text.strip()):
            return self.rules.screen.point_in(text)
        return self.tree.control(text) if self.tree else None  # Without the tree, only what is seen can be aimed at.

    async def _look(self, effect: "Effect") -> Observation:
        rules, tab = self.rules, self.session.tab
        url = self.session.origins.short(tab.page.url)
        lines = [f"at {url:.200}"] if rules.shows_url else []
        if rules.shows_tree:
            self.tree = await tab.tree()
            parts = _in_parts(self.tree.lines, rules.shown_chars)
            self.part = min(max(self.part, 0), len(parts) - 1)
            lines += parts[self.part] or ["(empty)"]
            lines += [f"(part {self.part + 1} of {len(parts)}; scroll for more)"] if parts[1:] else []
        images = (await _screenshot(tab, rules.screen),) if rules.screen else ()
        signals = {"tool_error": 1.0} if effect.error else {"new_page": float(url not in self.seen)}
        self.seen.add(url)
        notes = [f"Error: {effect.error}"] * bool(effect.error) + [f"dialog: {text}" for text in effect.dialogs]
        return Observation("\n".join([*notes, *lines]), signals=signals, images=images)

    async def _checks(self) -> list[bool]:
        checks = self.reference.checks if self.reference else []
        sources = {(check.page, check.element, check.route): check for check in checks}
        read = {source: await self._read(check) for source, check in sources.items()}
        return [check.holds(read[check.page, check.element, check.route]) for check in checks]

    async def _read(self, check: Check) -> str | None:
        if check.route:
            return await self.session.request(check.route)
        if check.page == "url":
            return self.session.origins.short(self.session.tab.page.url)
        return await self.session.tab.text_of(check.element or "body")


async def _screenshot(tab: "Tab", screen: View) -> Image:
    from upturn.images.reading import read_picture

    return Image.of(screen.of(read_picture(await tab.page.screenshot(animations="disabled", caret="hide"))))


def _in_parts(lines: Sequence[str], limit: int) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    room = limit
    for piece in (line[start : start + limit] for line in lines for start in range(0, len(line), limit)):
        if len(piece) > room:
            parts.append([])
            room = limit
        parts[-1].append(piece)
        room -= len(piece) + 1
    return parts
