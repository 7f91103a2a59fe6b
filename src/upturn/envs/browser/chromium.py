"""One run of Chromium, with Playwright's driver. No process of it outlives `close`, or this process."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from playwright.async_api import Browser, CDPSession, Error, Playwright, async_playwright

from upturn.envs.browser.origins import Origins
from upturn.envs.browser.program import Program, variables_in
from upturn.envs.browser.proxy import Proxy
from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.processes import GRACE_SECONDS, GUARD, alive, end

START_SECONDS = 90.0
TIDY_GUARD = (*GUARD[:-1], f'{GUARD[-1]}; rm -rf -- "$@"')
PROFILE = re.compile(r"--user-data-dir=(.+?/playwright_chromiumdev_profile-\w+)")


class Chromium:
    browser: Browser
    _control: CDPSession

    def __init__(self, program: Program) -> None:
        self.program, self.lent = program, 0
        self.users: set[object] = set()
        self._dead_end = Proxy(Origins(()))  # For what Chromium asks for outside any episode's context.
        is_short = len(tempfile.gettempdir()) < 32  # Chromium makes a socket in there, whose path has a limit.
        self._folder = Path(tempfile.mkdtemp(prefix="upturn-chromium-", dir=None if is_short else "/tmp"))
        self._profiles: list[str] = []  # The driver makes it, and does not always remove it.
        self._playwright: Playwright | None = None
        self._leader: psutil.Process | None = None  # Of its process group.
        self._driver: psutil.Process | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._is_open = False

    async def open(self) -> None:
        try:
            self._playwright = await async_playwright().start()
            self.browser = await self._launch(self._playwright)
            self._control = await self.browser.new_browser_cdp_session()
            listed = (await self._control.send("SystemInfo.getProcessInfo"))["processInfo"]
            self._leash(next(process["id"] for process in listed if process["type"] == "browser"))
            self._is_open = True
        except BaseException:
            await self.close()
            raise

    @property
    def is_running(self) -> bool:
        return self._is_open and self.browser.is_connected() and all(map(alive, self._processes))

    async def answers(self, seconds: float) -> bool:
        with suppress(Exception):
            async with asyncio.timeout(seconds):
                return self.is_running and bool(await self._control.send("Browser.getVersion"))
        return False

    async def close(self) -> None:
        """Its profile holds nothing of value, so it is killed."""
        self._is_open = False
        playwright, guard, self._playwright, self._guard = self._playwright, self._guard, None, None
        if self._leader:
            end(self._leader, grace=0)
        if guard:
            guard.communicate()
        if playwright:
            with suppress(Exception):
                await asyncio.wait_for(playwright.stop(), GRACE_SECONDS)
        if self._driver:
            end(self._driver, grace=0)
        self._dead_end.close()
        for folder in (str(self._folder), *self._profiles):
            shutil.rmtree(folder, ignore_errors=True)

    @property
    def _processes(self) -> list[psutil.Process]:
        return [process for process in (self._leader, self._driver) if process]

    async def _launch(self, playwright: Playwright) -> Browser:
        program, proxy, variables = self.program, await self._dead_end.open(), variables_in(self._folder)
        sandbox = os.geteuid() != 0 if program.sandbox is None else program.sandbox  # Chromium has none for root.
        while True:
            try:
                browser = await playwright.chromium.launch(
                    executable_path=program.path,
                    args=program.flags,
                    artifacts_dir=self._folder / "artifacts",
                    env=variables,
                    proxy=proxy,
                    chromium_sandbox=sandbox,
                    timeout=START_SECONDS * 1000,
                )
            except Error as error:
                lacks_sandbox = sandbox and "sandbox" in error.message.lower()
                if lacks_sandbox and program.sandbox is None:
                    sandbox = False
                    continue
                if lacks_sandbox:
                    raise InputError("env.sandbox is true, but Chromium cannot use its sandbox here") from None
                said = [line.partition("[err] ")[2] for line in error.message.splitlines() if "[err] " in line]
                cause = (said or error.message.splitlines()[:1])[-1]
                raise InputError(f"{program.path or 'Chromium'} does not start: {cause:.300}") from None
            if not sandbox and program.sandbox is None:
                warn_once("Chromium runs without its sandbox, which needs user namespaces and a user other than root")
            return browser

    def _leash(self, pid: int) -> None:
        """Chromium ends by itself when its driver does, and the driver when this process does, but not if they hang."""
        with suppress(psutil.Error, OSError):
            leader = psutil.Process(os.getpgid(pid))
            driver = leader.parent()
            if driver and driver.ppid() == os.getpid():  # Not so if it has process ids of its own, as in a container.
                self._leader, self._driver, quiet = leader, driver, subprocess.DEVNULL
                self._profiles = PROFILE.findall(" ".join(leader.cmdline()))
                command = [*TIDY_GUARD, str(leader.pid), str(self._folder), *self._profiles]
                self._guard = subprocess.Popen(
                    command, cwd="/", stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
                )
