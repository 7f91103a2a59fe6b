"""One episode's share of the browser: a fresh context behind a proxy of its own. It all runs in the host's thread."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from playwright.async_api import BrowserContext, Dialog, Error, Page

from upturn.envs.browser.chromium import Chromium
from upturn.envs.browser.host import Host
from upturn.envs.browser.origins import Origins
from upturn.envs.browser.proxy import Proxy
from upturn.envs.browser.site import COOKIE, HEADER, Site
from upturn.envs.browser.tab import REQUEST_SECONDS, Tab
from upturn.tools import BadCall, clipped

T = TypeVar("T")
MAX_TABS, MAX_NOTES, MAX_NOTE_CHARS = 8, 5, 200
BLOCKED, ENDED = "that address is blocked", "the browser has ended"


class PageFailure(Exception):
    """The page, the browser or the site has broken down. That ends the episode, and says nothing of the policy."""


@dataclass(frozen=True)
class Effect:
    """What came of an action, other than the page."""

    dialogs: tuple[str, ...]
    error: str  # Why it failed, or why the page that it led to was left again.


class Session:
    tab: Tab  # The one that was shown last.

    def __init__(self, host: Host, site: Site) -> None:
        self.host, self.site, self.id = host, site, secrets.token_hex(12)
        self._proxy = Proxy(site.origins)
        self._chromium: Chromium | None = None
        self._context: BrowserContext | None = None
        self._pages: list[Page] = []  # The last is in front.
        self._tabs: dict[Page, Tab] = {}
        self._pages_opened = 0
        self._dialogs: list[str] = []
        self._deadline: asyncio.Timeout | None = None
        self._fault = ""

    @property
    def origins(self) -> Origins:
        return self.site.origins

    async def open(self, start: str, setup: Any) -> Effect:
        async def opened() -> Effect:
            self._chromium = await self.host.lend(self)
            return await self._in_time(lambda: self._begin(start, setup))

        try:
            return await self.host.run(opened())
        except PageFailure:
            if self._chromium is None or self._chromium.is_running:
                raise
        self._fault = ""  # The browser died before the episode began, so another can take it.
        return await self.host.run(opened())

    async def do(self, work: Callable[[], Awaitable[T]]) -> T:
        """From any event loop. The deadline is kept in the host's, so the caller's may be blocked meanwhile."""
        return await self.host.run(self._in_time(work))

    async def close(self) -> None:
        self._fault = self._fault or "the episode is over"
        self.site.forget(self.id)
        if not self.host.is_closed:
            await self.host.run(self._free())

    async def act(self, action: Callable[[Tab], Awaitable[object]]) -> Effect:
        """Then wait until the page in front is at rest, and is one that may be shown. A returned text is an error."""
        tab, error = self.tab, ""
        unanswered = tab.popups_asked - self._pages_opened
        self._proxy.unreachable.clear()
        try:
            error = said if isinstance(said := await action(tab), str) else ""
        except Error:
            if not tab.page.is_closed():  # A button may well close its own window.
                raise
        await tab.settle(self.site.quiet_seconds)
        patience = time.monotonic() + REQUEST_SECONDS
        while tab.popups_asked - self._pages_opened > unanswered and time.monotonic() < patience:
            await asyncio.sleep(0.01)
        while True:
            if not self._pages:
                raise PageFailure("the page has closed itself")
            if (page := self._pages[-1]) is not tab.page:
                tab = await self._turn_to(page) or tab
            elif fault := await self._why_not_shown(tab):
                error = error or fault
                if not await self._step_back(tab):
                    raise PageFailure(f"the page {clipped(self.origins.short(page.url), 80)} cannot be shown: {fault}")
                await tab.settle(self.site.quiet_seconds)
            else:
                self.tab, dialogs, self._dialogs = tab, self._dialogs, []
                return Effect(tuple(dialogs), error)

    async def back(self, tab: Tab) -> None:
        if not await self._step_back(tab):
            raise BadCall("there is no earlier page")

    async def request(self, route: str, body: Any = None) -> str:
        """With the context's cookies and through its proxy. With a body, it is a POST of that as JSON."""
        assert self._context
        if not (url := self.origins.whole(route)):
            raise PageFailure(f"the route {route} is not at one of env.origins")
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        headers = {HEADER: self.id, "Content-Type": "application/json"}
        reply = await self._context.request.fetch(url, method=method, headers=headers, data=data, timeout=0)
        if not (reply.ok or (reply.status == 404 and body is None)):
            raise PageFailure(f"{method} {route} gives the status {reply.status}")
        return (await reply.body()).decode(errors="replace") if reply.ok else "null"

    async def _begin(self, start: str, setup: Any) -> Effect:
        assert self._chromium
        if not (url := self.origins.whole(start)):
            raise PageFailure(f"the start page {start} is not at one of env.origins")
        self._context = context = await self._chromium.browser.new_context(
            proxy=await self._proxy.open(),
            viewport={"width": self.site.window[0], "height": self.site.window[1]},
            locale="en-US",
            timezone_id="UTC",
            reduced_motion="reduce",
            accept_downloads=False,
        )
        context.set_default_timeout(0)
        context.on("page", self._page_opened)
        context.on("dialog", self._accept)
        context.on("close", lambda _: self._break(ENDED))
        await context.add_cookies(
            [{"name": COOKIE, "value": self.id, "url": origin, "httpOnly": True} for origin in self.origins.listed]
        )
        if self.site.reset:
            await self.request(self.site.reset, setup)
        page = await context.new_page()
        self.tab = self._tabs[page] = await Tab.of(page)
        return await self.act(lambda tab: tab.go_to(url))

    async def _in_time(self, work: Callable[[], Awaitable[T]]) -> T:
        if not self._fault:
            try:
                async with asyncio.timeout(self.site.seconds) as self._deadline:
                    return await work()
            except BadCall:  # To a dead browser, too, every control seems to be missing.
                self._deadline = None
                if not self._fault and self._chromium and await self._chromium.answers(self.site.seconds):
                    raise
                self._fault = self._fault or ENDED
            except TimeoutError:
                self._fault = self._fault or f"the page gave no answer in {self.site.seconds:g} s"
            except Exception as error:
                down = ", ".join(sorted(self._proxy.unreachable))
                cause = f"nothing answers at {down}" if down else clipped(str(error).partition("\n")[0], 200)
                self._fault = self._fault or cause
            finally:
                self._deadline = None
        fault = self._fault
        await self._free()  # At once, since an endless script would go on taking a core.
        if self._chromium:
            await self.host.end_if_hung(self._chromium, self._patience)
        raise PageFailure(fault)

    @property
    def _patience(self) -> float:
        """With the browser, which all episodes share, however short the limit on a page is."""
        return max(self.site.seconds, 8.0)

    async def _free(self) -> None:
        context, self._context = self._context, None
        self._proxy.close()
        if self._chromium:
            try:
                if context and self._chromium.is_running:
                    await asyncio.wait_for(context.close(), self._patience)
            except Exception:
                await self.host.end_if_hung(self._chromium, self._patience)
            finally:
                self._chromium.users.discard(self)

    async def _turn_to(self, page: Page) -> Tab | None:
        """None if it closes first, as a popup for a download does."""
        try:
            if page not in self._tabs:
                await page.wait_for_load_state()
                self._tabs[page] = await Tab.of(page)
        except Error:
            if page.is_closed():
                return None
            raise
        await self._tabs[page].settle(self.site.quiet_seconds)
        return self._tabs[page]

    async def _why_not_shown(self, tab: Tab) -> str:
        url = tab.page.url.removeprefix("blob:")
        if self.origins.allows(url) or (url == "about:blank" and len(self._pages) > 1):
            return ""
        entries, place = await tab.history()  # An error page has an address of its own.
        if not self.origins.allows(entries[place]["url"]):
            return BLOCKED
        if self._proxy.unreachable:
            raise PageFailure("the site is down")
        return "the page could not be loaded"

    async def _step_back(self, tab: Tab) -> bool:
        """From the first page of a popup, that is to its opener."""
        if await tab.go_back():
            return True
        if len(self._pages) > 1:
            await tab.page.close()
            return True
        return False

    def _break(self, cause: str) -> None:
        if self._context:
            self._fault = self._fault or cause
            if self._deadline and not self._deadline.expired():
                self._deadline.reschedule(0)

    async def _page_opened(self, page: Page) -> None:
        self._pages_opened += 1
        if len(self._pages) >= MAX_TABS:
            with suppress(Error):
                await page.close()
            return
        self._pages.append(page)
        page.on("close", lambda _: self._pages.remove(page))
        page.on("crash", lambda _: self._break("the page crashed"))

    async def _accept(self, dialog: Dialog) -> None:
        if dialog.message and len(self._dialogs) < MAX_NOTES:
            self._dialogs.append(clipped(dialog.message, MAX_NOTE_CHARS))
        with suppress(Error):
            await dialog.accept(dialog.default_value)
