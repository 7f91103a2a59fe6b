"""The command that serves a policy."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from enum import StrEnum
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

import typer

from upturn.cli.options import Changes
from upturn.errors import InputError, UpturnError
from upturn.parts import import_member
from upturn.processes import HOST
from upturn.project import layout
from upturn.project.exits import interrupt_on_signals
from upturn.project.params import parse_changes
from upturn.store.sources import is_local

if TYPE_CHECKING:
    from fastapi import FastAPI

GRACE_SECONDS = 30


class Served(StrEnum):
    BASE = "base"
    SFT = "sft"
    RL = "rl"
    CHAMPION = "champion"


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any but loopback needs UPTURN_API_KEY.")] = HOST,
    policy: Annotated[Served, typer.Option(help="The champion is followed as it changes.")] = Served.RL,
    source: Annotated[str | None, typer.Option(help="For the whole agent. Default: the one it was trained on.")] = None,
    record: Annotated[Path | None, typer.Option(help="Store calls and feedback in this folder.")] = None,
    redact: Annotated[str | None, typer.Option(help="module:function, given each text before it is stored.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A setting to drop from requests, such as top_p.")] = None,
    poll: Annotated[float, typer.Option(min=0.1, help="Seconds between looks for a new champion.")] = 10.0,
    changes: Changes = None,
) -> None:
    """Serve the trained policy through OpenAI's and Anthropic's APIs, and as a whole agent. -S is not saved."""
    from upturn.gateway.listening import address_of
    from upturn.project.serving import Shelf, source_change
    from upturn.serving.access import KEY_VARIABLE, listener_for

    if redact and not record:
        raise InputError("--redact is for what is recorded; add --record")
    if source and is_local(source) and not Path(source).exists():
        raise InputError(f"--source: there is no file or folder {source}")
    folder, given = record and record.absolute(), parse_changes(changes or []) | source_change(source)
    interrupt_on_signals()
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(listener_for(host, port, key := os.environ.get(KEY_VARIABLE)))
        layout.enter_project()
        if folder and any(folder.resolve().is_relative_to(output.resolve()) for output in layout.OUTPUTS):
            raise InputError(
                f"--record is {record}, which a run would overwrite; choose a folder beside {layout.DATA}/"
            )
        hook = import_member(redact, "--redact") if redact else None
        if redact and not callable(hook):
            raise InputError(f"--redact is {redact}, which is not a function")
        release = (shelf := Shelf(policy.value, given)).release()
        from upturn.serving.host import Host
        from upturn.serving.recorder import Recorder
        from upturn.serving.routes import serving_app

        recorder = Recorder(folder, hook) if folder else None
        served = stack.enter_context(Host(release, recorder, ignore or ()))
        try:
            served.read_source()
        except UpturnError as error:
            if source:
                raise
            print(f"The policy is served, but /v1/agent cannot work yet: {error}", file=sys.stderr)
        if policy is Served.CHAMPION:
            stack.callback((ended := Event()).set)
            Thread(target=shelf.follow, args=(served, poll, ended), daemon=True).start()
        print(f"Serving {served.model} at {address_of(listener)}/v1", flush=True)
        asyncio.run(_until_signal(serving_app(served, key), listener))


async def _until_signal(app: "FastAPI", listener: socket.socket) -> None:
    from upturn.gateway.listening import listening

    ended = asyncio.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(ending, ended.set)
    async with listening(app, listener, GRACE_SECONDS):
        await ended.wait()
