"""Starting the user's command or function for one episode."""

import asyncio
import inspect
import json
import os
import signal
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.parts import import_member
from upturn.processes import HOST, child, with_own_python
from upturn.threads import run_detached

ARGUMENTS = ("question", "task", "base_url", "api_key", "folder")
QUESTION = "{question}"
KEPT_BYTES, MOST_BYTES = 2**20, 2**28  # Of what it prints: the end that is read, and all that may be written.
POLL_SECONDS = 0.02
# The Agents SDK would send each episode to OpenAI, whatever the base URL.
NO_CONTACT = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}


class Crash(Exception):
    """The program did not end well."""


@dataclass(frozen=True)
class Address:
    root: str  # It holds the key.
    key: str

    @property
    def base_url(self) -> str:
        return f"{self.root}/v1"


@dataclass(frozen=True)
class Ending:
    output: Any  # What a function returned, or the text that a command printed.
    last: Any  # The same, but of a command only the last line.


def import_function(name: str) -> Callable[..., Any]:
    _keep_calls_here()
    if not callable(function := import_member(name, "env.function")):
        raise InputError(f"env.function is {name}, which is not a function")
    parameters = list(inspect.signature(function).parameters.values())
    if not any(own.name == "base_url" for own in parameters):
        raise InputError(f"env.function is {name}, which has no parameter base_url; add one, or use env.command")
    for own in parameters[1:]:
        is_needed = own.default is own.empty and own.kind not in (own.VAR_KEYWORD, own.VAR_POSITIONAL)
        if is_needed and own.name not in ARGUMENTS:
            raise InputError(f"env.function is {name}, which needs {own.name}; it can be given {', '.join(ARGUMENTS)}")
    return function


async def call_function(function: Callable[..., Any], task: Mapping[str, Any], at: Address, folder: Path) -> Ending:
    """In a thread. One that is `async` gets an event loop of its own, so that it cannot hold the gateway up."""
    known = dict(zip(ARGUMENTS, (task["question"], task, at.base_url, at.key, folder), strict=True))
    names = list(inspect.signature(function).parameters)
    first = [] if names[0] in known else [task["question"]]

    def run() -> Any:
        try:
            found = function(*first, **{name: known[name] for name in names if name in known})
            return asyncio.run(found) if inspect.iscoroutine(found) else found
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]
            own = [frame for frame in frames if "-packages" not in frame.filename][-1:]
            place = "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in own)
            raise Crash(f"the program raised {type(error).__name__}: {error!s:.500}{place}") from None

    return Ending(found := await run_detached(run), found)


async def run_command(command: Sequence[str], task: Mapping[str, Any], at: Address, folder: Path) -> Ending:
    """No shell reads it. Whatever it has started ends with it."""
    _keep_calls_here()
    given, asked, output, errors = (folder.with_name(name) for name in ("task.json", "question", "output", "errors"))
    given.write_text(json.dumps(task))
    asked.write_text(f"{task['question']}\n", encoding="utf-8", errors="replace")
    variables = {
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), at.base_url),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), at.key),
        "ANTHROPIC_BASE_URL": at.root,
        "UPTURN_TASK": str(given),
        "UPTURN_FOLDER": str(folder),
    }
    filled = [word.replace("{base_url}", at.base_url).replace("{api_key}", at.key) for word in command]
    words = [task["question"] if word == QUESTION else word for word in filled]
    with ExitStack() as stack:
        modes = {asked: "rb", output: "wb", errors: "wb"}
        streams = [stack.enter_context(path.open(mode)) for path, mode in modes.items()]
        try:
            process = stack.enter_context(child(words, with_own_python() | variables, streams=streams, grace=0))
        except (OSError, ValueError) as error:
            raise Crash(f"the program cannot be started: {error}") from None
        while process.poll() is None:
            if output.stat().st_size + errors.stat().st_size > MOST_BYTES:
                raise Crash(f"the program printed more than {MOST_BYTES // 2**20} MiB")
            await asyncio.sleep(POLL_SECONDS)
    if status := process.returncode:
        how = f"ended with status {status}" if status > 0 else f"was killed: {signal.strsignal(-status)}"
        lines = _end_of(errors).splitlines()
        said = [line for line in lines if not line.startswith((" ", "Traceback "))][-3:]
        frames = [line for line in lines if line.startswith('  File "') and "-packages" not in line]
        said = [*frames[-1:], *said]  # Of a traceback, the last line of the user's own code.
        raise Crash(f"the program {how}" + "".join(f"\n{line:.500}" for line in said))
    return Ending(text := _end_of(output), text.rpartition("\n")[2].strip())


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - KEPT_BYTES, 0))
        return file.read(KEPT_BYTES).decode("utf-8", "replace").strip()


def _keep_calls_here() -> None:
    for name, value in NO_CONTACT.items():
        os.environ.setdefault(name, value)
    if any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        hosts = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",")
        if HOST not in hosts and "*" not in hosts:
            os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [*hosts, HOST]))
