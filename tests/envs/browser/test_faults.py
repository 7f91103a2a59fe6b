"""A page or a browser that breaks down costs only the episodes on it, and leaves no process."""

import asyncio
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.envs.browser.sites import call, shown, site, task_at
from upturn.envs.attempt import Attempt
from upturn.errors import InputError
from upturn.processes import alive

PAGES = {
    "/": """<button onclick="for (;;);">Spin</button><a href=/next>Next</a>
        <button onclick="for (const kept = [];;) kept.push(new Array(1e6).fill(0.5))">Grow</button>""",
    "/next": "Fine",
}
OWNER = """
import asyncio, sys
from tests.envs.browser.sites import Attempt, call, site, task_at
async def play(world):
    async with Attempt(world, task_at()) as attempt:
        spinning = asyncio.create_task(attempt.call(call("click Spin")))
        await asyncio.sleep(0.3)
        print(flush=True)
        await spinning
with site({"/": '<button onclick="for (;;);">Spin</button>'}) as world:
    asyncio.run(play(world))
"""


def browser_of(world):
    return world.environment._host._chromium


def family_of(driver):
    """With the crash handlers, which leave their parent and are known by the browser's folder."""
    family, named = [driver, *driver.children(recursive=True)], set()
    for process in family:
        with suppress(psutil.Error):
            named.add(process.environ().get("XDG_CONFIG_HOME", ""))
    folders = [folder for folder in named if "upturn-chromium-" in folder]
    everyone = psutil.process_iter(["cmdline"])
    return family + [p for p in everyone if any(folder in " ".join(p.info["cmdline"] or ()) for folder in folders)]


def renderers(world):
    found = (p for p in browser_of(world)._leader.children(recursive=True) if alive(p))
    return {p for p in found if "--type=renderer" in " ".join(p.as_dict(["cmdline"])["cmdline"] or ())}


def driver(world):
    return browser_of(world)._driver


def main_process(world):
    """The leader may be a script that has started it, as Debian's is."""
    leader = browser_of(world)._leader
    return [p for p in (leader, *leader.children()) if "--type=" not in " ".join(p.cmdline())][-1]


def assert_end(processes):
    deadline = time.monotonic() + 20
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert processes and not list(filter(alive, processes))


def hurry(attempt, seconds):
    """Only this episode, and only once it is open: a busy machine must not fail the others."""
    session = attempt.instance.session
    session.site = type(session.site)(**vars(session.site) | {"seconds": seconds})


@pytest.fixture(scope="module")
def world():
    with site(PAGES, page_megabytes=32) as world:
        yield world
        shown(world, "/next")
        family = family_of(driver(world))
    assert_end(family)


@pytest.mark.parametrize(("button", "cause"), [("Spin", "gave no answer in 2 s"), ("Grow", "the page crashed")])
def test_a_hung_or_crashed_page_ends_only_its_episode(world, button, cause):
    async def play():
        async with Attempt(world, task_at()) as bystander:
            browser, others = browser_of(world), renderers(world)
            async with Attempt(world, task_at()) as victim:
                own = renderers(world) - others
                hurry(victim, 2 if button == "Spin" else 60)
                for words in (f"click {button}", "click Next"):
                    with pytest.raises(Exception, match=cause):
                        await victim.call(call(words))
                assert_end(own)
            assert (await bystander.call(call("click Next"))).text == "at /next\nFine" and browser_of(world) is browser

    asyncio.run(play())


@pytest.mark.parametrize(
    ("part", "blow"), [(main_process, signal.SIGKILL), (driver, signal.SIGKILL), (main_process, signal.SIGSTOP)]
)
def test_a_dead_or_frozen_browser_is_replaced(world, part, blow):
    async def play():
        async with Attempt(world, task_at()) as victim:
            family = family_of(driver(world))
            hurry(victim, 0.5)
            part(world).send_signal(blow)
            with pytest.raises(Exception, match=r"ended|closed|no answer"):
                await victim.call(call("click Next"))
            return family

    family = asyncio.run(play())
    assert shown(world, "/next") == ["at /next\nFine"]
    assert_end(family)


def test_a_blocked_event_loop_fires_no_deadline(world):
    async def play():
        async with Attempt(world, task_at()) as attempt:
            hurry(attempt, 6)
            pending = asyncio.create_task(attempt.call(call("press Tab")))
            await asyncio.sleep(0)
            time.sleep(6.2)
            return (await pending).text

    assert asyncio.run(play()).startswith("at /\n")


def test_a_browser_is_kept_across_event_loops_until_it_is_worn(world, monkeypatch):
    first, second = (shown(world, "/next") and browser_of(world) for _ in range(2))
    monkeypatch.setattr("upturn.envs.browser.host.CONTEXTS_PER_RUN", 2)
    assert first is second and shown(world, "/next") and browser_of(world) is not first and not first.is_running


def test_nothing_outlives_an_owner_that_is_killed():
    with subprocess.Popen(
        [sys.executable, "-c", OWNER], cwd=Path(__file__).parents[3], stdout=subprocess.PIPE
    ) as owner:
        try:
            assert owner.stdout.readline()
            family = family_of(psutil.Process(owner.pid))
        finally:
            owner.kill()
    assert len(family) > 5
    assert_end(family)


def test_a_program_that_is_no_browser_is_named():
    with site(PAGES, chromium="false") as world, pytest.raises(InputError, match="false does not start"):
        shown(world, "/")
