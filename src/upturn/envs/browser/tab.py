"""One page: when it has come to rest, what is on it, and the hands that work it.

The scripts here are fixed. What a model writes reaches them only as an argument.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from upturn.envs.browser.tree import Node, Tree
from upturn.images.geometry import Point
from upturn.tools import BadCall

AWAITED_REQUESTS = ("XHR", "Fetch", "Script", "Stylesheet", "Image")
REQUEST_SECONDS = 5.0  # One that takes longer is taken for a long poll.
NAVIGATION_SECONDS = 1.0  # One that has been asked for and has not begun by then never will, as with mailto.
MAX_FRAMES = 16
# Waits until the document has not changed for so long, but at most ten times that. True: the window is closing.
AT_REST = """(quiet => new Promise(done => {
  const end = () => { watcher.disconnect(); done(window.closed) };
  let timer = setTimeout(end, quiet);
  const watcher = new MutationObserver(() => { clearTimeout(timer); timer = setTimeout(end, quiet) });
  watcher.observe(document, {subtree: true, childList: true, attributes: true, characterData: true});
  setTimeout(end, 10 * quiet);
}))"""
# Fills the focused field if keys would not, and otherwise selects what it holds.
PREPARE = """text => {
  let field = document.activeElement, inner;
  while (inner = (field?.shadowRoot ?? field?.contentDocument)?.activeElement) field = inner;
  const set = value => {
    field.value = value;
    for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, {bubbles: true}));
    return "set";
  };
  if (field?.tagName === "SELECT") {
    field.blur();  // That closes its list.
    const chosen = [...field.options].find(o => !o.disabled && o.label.trim().toLowerCase() === text.toLowerCase());
    return chosen ? set(chosen.value) : "no such choice";
  }
  if (field?.tagName === "IFRAME") return "keys";
  if (field?.type !== "range" && !field?.matches(":read-write")) return "not a field";
  if (/^(date|time|month|week|range)/.test(field.type)) return set(text);
  field.isContentEditable ? field.ownerDocument.getSelection().selectAllChildren(field) : field.select();
  return "keys";
}"""
# Moves the innermost thing in the middle of the window that can move.
SCROLL = """way => {
  let box = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  for (; box; box = box.parentElement) {
    const before = box.scrollTop;
    if (/auto|scroll/.test(getComputedStyle(box).overflowY))
      box.scrollBy({top: way * 0.8 * Math.min(box.clientHeight, innerHeight), behavior: "instant"});
    if (box.scrollTop !== before) return;
  }
  scrollBy({top: way * 0.8 * innerHeight, behavior: "instant"});
}"""
TEXT_OF = """selector => {
  const found = [...document.querySelectorAll(selector)];
  const text = e => /^(checkbox|radio)$/.test(e.type) ? String(e.checked)
    : e.matches("input, textarea, select") ? e.value : e.innerText ?? e.textContent;
  return found.length ? found.map(text).join("\\n") : null;
}"""


class Tab:
    def __init__(self, page: Page, devtools: CDPSession) -> None:
        self.page, self.devtools = page, devtools
        self.popups_asked = 0
        self._events, self._expected_until = 0, 0.0
        self._loading: set[str] = set()  # Frames.
        self._requests: dict[str, float] = {}  # With the time after which each is no longer awaited.

    @classmethod
    async def of(cls, page: Page) -> "Tab":
        tab = cls(page, await page.context.new_cdp_session(page))
        handlers = {
            "Page.frameRequestedNavigation": tab._navigation_asked,
            "Page.frameStartedLoading": tab._began_loading,
            "Page.frameStoppedLoading": tab._stopped_loading,
            "Page.frameDetached": tab._stopped_loading,
            "Page.frameNavigated": tab._navigated,
            "Page.windowOpen": tab._popup_asked,
            "Network.requestWillBeSent": tab._request_began,
            "Network.loadingFinished": tab._request_ended,
            "Network.loadingFailed": tab._request_ended,
        }
        for event, handler in handlers.items():
            tab.devtools.on(event, handler)
        await asyncio.gather(
            tab.devtools.send("Page.enable"),
            tab.devtools.send("Network.enable", {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1}),
            tab.devtools.send("Page.setInterceptFileChooserDialog", {"enabled": True}),
        )
        return tab

    async def settle(self, quiet_seconds: float) -> None:
        """Until nothing is loading, and nothing has begun or ended during a round trip through the page's timers."""
        script = {"expression": f"{AT_REST}({quiet_seconds * 1000})", "awaitPromise": True}
        loaded = time.monotonic()
        while not self.page.is_closed():
            before, now = self._events, time.monotonic()
            loaded = now if self._loading else loaded
            is_polling = now > loaded + REQUEST_SECONDS  # Such a page never rests.
            if is_polling or not (self._loading or now < max([self._expected_until, *self._requests.values()])):
                with suppress(Error):  # Its document has gone.
                    is_closing = (await self.devtools.send("Runtime.evaluate", script))["result"].get("value") is True
                    if not (is_closing or self._loading) and (self._events == before or is_polling):
                        return
            await asyncio.sleep(0.01)

    async def tree(self) -> Tree:
        return Tree.of(await self._nodes({}, [MAX_FRAMES]))

    async def history(self) -> tuple[list[dict[str, Any]], int]:
        """Its entries, and the place of the present one."""
        found = await self.devtools.send("Page.getNavigationHistory")
        return found["entries"], found["currentIndex"]

    async def go_back(self) -> bool:
        entries, place = await self.history()
        if place < 1 or entries[place - 1]["url"] == "about:blank":
            return False
        self._expected_until = time.monotonic() + NAVIGATION_SECONDS
        await self.devtools.send("Page.navigateToHistoryEntry", {"entryId": entries[place - 1]["id"]})
        return True

    async def go_to(self, url: str) -> None:
        try:
            await self.devtools.send("Page.navigate", {"url": url})
        except Error as error:
            if "invalid URL" not in error.message:
                raise
            raise BadCall("that is not an address") from None

    async def click(self, aim: int | Point) -> None:
        """With the mouse, so whatever covers a control gets the click."""
        point = await self._middle(aim) if isinstance(aim, int) else aim
        await self.page.mouse.click(*point)

    async def fill(self, aim: int | Point, text: str) -> str:
        """Returns why it could not, if so. A click on a point may have done something else by then."""
        if isinstance(aim, int):
            try:
                await self.devtools.send("DOM.focus", {"backendNodeId": aim})
            except Error:
                return "not a field"
        else:
            await self.click(aim)
            await self.settle(0)
        way = await self.page.evaluate(PREPARE, text)
        if way == "keys":
            await (self.page.keyboard.insert_text(text) if text else self.page.keyboard.press("Delete"))
        return "" if way in ("keys", "set") else str(way)

    async def scroll(self, way: int) -> None:
        await self.page.evaluate(SCROLL, way)

    async def text_of(self, selector: str) -> str | None:
        """Of all that match, a line each. A field's is its value. None if nothing matches."""
        return None if (text := await self.page.evaluate(TEXT_OF, selector)) is None else str(text)

    async def _middle(self, node: int) -> Point:
        with suppress(Error, IndexError):
            await self.devtools.send("DOM.scrollIntoViewIfNeeded", {"backendNodeId": node})
            corners = (await self.devtools.send("DOM.getContentQuads", {"backendNodeId": node}))["quads"][0]
            return sum(corners[::2]) / 4, sum(corners[1::2]) / 4
        raise BadCall("that is not visible")

    async def _nodes(self, frame: dict[str, str], frames_left: list[int]) -> Node:
        listed = (await self.devtools.send("Accessibility.getFullAXTree", frame))["nodes"]
        by_id = {node["nodeId"]: node for node in listed}
        for node in listed:
            node["children"] = [by_id[child] for child in node.get("childIds", ()) if child in by_id]
            if node.get("role", {}).get("value") == "Iframe" and frames_left[0]:
                frames_left[0] -= 1
                with suppress(Error, KeyError):  # A frame of another site is in another process.
                    owner = await self.devtools.send("DOM.describeNode", {"backendNodeId": node["backendDOMNodeId"]})
                    node["children"] = [await self._nodes({"frameId": owner["node"]["frameId"]}, frames_left)]
        return listed[0]

    def _navigation_asked(self, event: dict[str, Any]) -> None:
        self._events += 1
        self._expected_until = time.monotonic() + NAVIGATION_SECONDS

    def _began_loading(self, event: dict[str, Any]) -> None:
        self._events += 1
        self._expected_until = 0.0
        self._loading.add(event["frameId"])

    def _stopped_loading(self, event: dict[str, Any]) -> None:
        self._events += 1
        self._loading.discard(event["frameId"])

    def _navigated(self, event: dict[str, Any]) -> None:
        if "parentId" not in event["frame"]:  # Nothing more is heard of the old document's requests and frames.
            self._requests.clear()
            self._loading &= {event["frame"]["id"]}

    def _popup_asked(self, event: dict[str, Any]) -> None:
        self.popups_asked += 1

    def _request_began(self, event: dict[str, Any]) -> None:
        if event.get("type") in AWAITED_REQUESTS:
            self._events += 1
            self._requests[event["requestId"]] = time.monotonic() + REQUEST_SECONDS

    def _request_ended(self, event: dict[str, Any]) -> None:
        self._events += self._requests.pop(event["requestId"], None) is not None
