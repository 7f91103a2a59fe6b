"""Sites of a few pages, and episodes on them."""

import asyncio
from contextlib import closing, contextmanager
from pathlib import Path

from tests.servers import serving
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.browser.instance import BrowserInstance
from upturn.records import Task
from upturn.tools import ToolCall, tools_of

TOOLS = ["click", "type", "press", "scroll", "back", "goto"]


def html(text):
    return 200, f'<!doctype html><link rel=icon href="data:,">{text}'.encode(), {"Content-Type": "text/html"}


@contextmanager
def site(pages, **options):
    """Yields its world. A page is its HTML, a whole reply, or a function of the request's body and headers."""

    def answer(path, body, headers):
        page = pages.get(path.partition("?")[0], (404, b"Not found", {}))
        page = page(body, headers) if callable(page) else page
        return html(page) if isinstance(page, str) else page

    with serving(answer) as origin:
        given = {"name": "browser", "tools": TOOLS, "quiet_seconds": 0.0} | options
        with closing(build_environment(given | {"origins": [origin, *options.get("origins", ())]})) as environment:
            yield environment.world(Path())


def task_at(start="/", reference=None):
    return Task("browser", "test", "Go.", {"start": start}, reference, family="")


def call(words):
    """From such as `click Save`."""
    name, _, text = words.partition(" ")
    return ToolCall(name, dict.fromkeys(tools_of(BrowserInstance)[name].parameters["properties"], text))


def shown(world, start, *calls):
    """The first page, and what each call brings."""

    async def play():
        async with Attempt(world, task_at(start)) as attempt:
            await attempt.replay(map(call, calls))
            return [attempt.opening[-1]["content"].removeprefix("Go.\n"), *(seen.text for _, seen in attempt.history)]

    return asyncio.run(play())
