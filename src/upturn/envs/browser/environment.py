"""The browser environment's options, and the wiring of its site, tasks, episodes and teacher."""

import threading
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, PrivateAttr, model_validator

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.browser import shop, shop_server, shop_tasks
from upturn.envs.browser.instance import BrowserInstance, Rules
from upturn.envs.browser.origins import Origins, OriginText
from upturn.envs.browser.program import Program, find_chromium
from upturn.envs.browser.reference import Reference, ToolName
from upturn.envs.browser.rows import FIELDS, problem_of
from upturn.envs.browser.site import Site
from upturn.envs.problems import SourceOptions
from upturn.errors import InputError
from upturn.images.geometry import Box, Grid, Size, View
from upturn.records import Task
from upturn.tasks import TaskSet
from upturn.tools import ToolCall, tools_of

if TYPE_CHECKING:
    from upturn.envs.browser.host import Host

SHOP_TOOLS, USUAL_TOOLS = ("click", "type"), ("click", "type", "press", "scroll", "back")
USUAL_WINDOW = (1280, 720)
STARTING = threading.Lock()
Side = Annotated[int, Field(ge=200, le=4096)]


class BrowserEnvironment(SourceOptions, Environment):
    """Tasks on a web site, in Chromium."""

    calls_take_cores: ClassVar[bool] = True
    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(
        {*SourceOptions.model_fields, "origins", "count", "orders", "lookups"}
    )
    signals: ClassVar[frozenset[str] | None] = frozenset({"answered", "partial"})
    turn_signals: ClassVar[frozenset[str] | None] = frozenset({"new_page"})

    source: str | None = Field(None, min_length=1, description="a table of tasks for your site; null uses a small shop")
    origins: list[OriginText] = Field([], description="all that pages may reach; the first is your site")
    reset: str | None = Field(None, min_length=1, description="a route that gets a POST before each episode")
    view: Literal["tree", "screenshot", "both"] = Field("tree", description="tree, screenshot or both")
    tools: list[ToolName] | None = Field(None, min_length=1, description="of click, type, press, scroll, back, goto")
    instruction: str = "Use the web page."
    shown_chars: int = Field(4000, ge=100, description="of the tree at a time; scroll shows the rest")
    window: list[Side] | None = Field(None, min_length=2, max_length=2, description="null is [1280, 720] on your site")
    image_side: int = Field(1024, ge=32, description="a screenshot is shrunk to at most this")
    grid: Grid = 1000
    count: PositiveInt = Field(2400, description="of the shop's tasks")
    orders: int = Field(4, ge=2, le=10, description="on the shop's list")
    lookups: float = Field(0.25, ge=0, le=1, description="the share of its tasks that must find the order by its goods")
    chromium: str | None = Field(None, min_length=1, description="the program; null finds one")
    sandbox: bool | None = Field(None, description="Chromium's own; null uses it where the machine allows")
    page_seconds: PositiveFloat = Field(30.0, description="a page that takes longer over an action ends its episode")
    quiet_seconds: float = Field(0.1, ge=0, le=10, description="your site's page is shown once it is still for so long")
    page_megabytes: int = Field(512, ge=16, description="of a page's JavaScript heap")
    concurrent_calls: PositiveInt = Field(6, description="over all episodes; opening a page counts as one")

    _host: "Host | None" = PrivateAttr(None)
    _shop: shop_server.ShopServer | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _resets_its_own_site(self) -> Self:
        if self.reset and not (self.origins and Origins(self.origins).whole(self.reset)):
            raise ValueError("reset should be a path on your site, or an address at one of env.origins")
        return self

    def tasks(self, assets: Path) -> TaskSet:
        if self.source and not self.origins:
            raise InputError(f"{self.source}: these tasks need their site, as in env.origins=[http://localhost:8000]")
        if self.origins and not self.source:
            raise InputError("env.origins names your own site, which needs a table of tasks as env.source")
        if not self.source:
            return self.synthesised("browser", shop_tasks.problems(self.count, self.orders, self.lookups, self.seed))
        convert = partial(
            problem_of, origins=Origins(self.origins), tools=self._rules.tools, has_reset=bool(self.reset)
        )
        return self.imported("browser", self.read_rows(FIELDS), convert)

    def start(self, task: Task, assets: Path) -> Instance:
        program = self._program  # It says so if Playwright is missing. Tasks can be read without it.
        from upturn.envs.browser.host import Host
        from upturn.envs.browser.session import Session

        with STARTING:
            if self._host is None:
                self._host, self._shop = Host(program), None if self.origins else shop_server.ShopServer()
            return BrowserInstance(task, self._rules, Session(self._host, self._site()))

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """Take the reference's actions, then give its answer. On a screenshot, it aims at the pixels that they have."""
        reference, screen = Reference.read(task.reference), self._rules.screen
        for action in reference.actions:
            text = action.text
            if screen and action.at:
                typed = f":{text.partition(':')[2]}" if action.tool == "type" else ""
                text = screen.spelt((action.at[0], action.at[1])) + typed
            names = tools_of(BrowserInstance)[action.tool].parameters["properties"]
            yield ToolCall(action.tool, dict.fromkeys(names, text))
        if reference.actions:
            yield self.answer(task, reference.answer[0] if reference.answer else "done")

    def answer(self, task: Task, text: str) -> ToolCall:
        return ToolCall("answer", {"text": text})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        """`about` is the start page. The shop is filled as for its first task."""
        if about and not Origins(self.origins or [shop_server.ORIGIN]).whole(about):
            raise InputError(f"--about: {about} is not a page at one of env.origins")
        filled = {} if self.origins else next(shop_tasks.problems(1, self.orders, self.lookups, self.seed)).input
        return Task("browser", "test", question, {**filled, "start": about or "/"}, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        """With what is clicked or typed, and the shop's goods."""
        pieces = [piece.strip() for own in Reference.read(task.reference).actions for piece in own.text.split(":", 1)]
        goods = [] if self.origins else [order["goods"] for order in task.input["setup"]["orders"].values()]
        kept = (words for words in (*pieces, *goods) if words and words in task.question)
        return list(dict.fromkeys([*super().key_words(task), *kept]))

    def check(self) -> None:
        find_chromium(self.chromium)

    def close(self) -> None:
        with STARTING:
            host, server, self._host, self._shop = self._host, self._shop, None, None
        if host:
            host.close()
        if server:
            server.close()

    @property
    def shows_images(self) -> bool:
        return self.view != "tree"

    @property
    def calls_at_once(self) -> int:
        return self.concurrent_calls

    @property
    def _window(self) -> Size:
        return (self.window[0], self.window[1]) if self.window else USUAL_WINDOW if self.origins else shop.WINDOW

    @cached_property
    def _program(self) -> Program:
        return Program(find_chromium(self.chromium), self.sandbox, self.page_megabytes)

    @cached_property
    def _rules(self) -> Rules:
        screen = View.fitting(Box(0, 0, *self._window), self.image_side, self.grid) if self.shows_images else None
        tools = self.tools or (USUAL_TOOLS if self.origins else SHOP_TOOLS)
        return Rules(self.instruction, tools, self.view != "screenshot", bool(self.origins), self.shown_chars, screen)

    def _site(self) -> Site:
        if self._shop:  # It has no scripts to wait for.
            return Site(self._shop.origins, shop_server.RESET, self._window, self.page_seconds, 0.0, self._shop.forget)
        return Site(Origins(self.origins), self.reset, self._window, self.page_seconds, self.quiet_seconds)
