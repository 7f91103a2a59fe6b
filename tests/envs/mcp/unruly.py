"""A server that goes wrong in the ways that real ones do."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("unruly")


@server.tool(description=f"Read a variable, such as {os.environ.get('SHOP_TOKEN')}.")
def variable(name: str) -> str:
    return json.dumps(os.environ.get(name))


@server.tool()
def folder() -> str:
    return str(Path.cwd() / "notes.txt")


@server.tool()
def spawn() -> str:
    return f"{os.getpid()} {subprocess.Popen(['sleep', '600'], start_new_session=True).pid}"


@server.tool()
def repeat(times: int) -> str:
    return "x" * times


@server.tool()
async def hang() -> str:
    time.sleep(600)


@server.tool()
def crash() -> str:
    print(f"the key {os.environ.get('SHOP_TOKEN')} was refused", file=sys.stderr, flush=True)
    os._exit(3)


io.TextIOWrapper(sys.stdout.buffer).detach()  # As version 1 of the SDK does.
print("Starting up, says a line that is no message.", flush=True)
server.run(*sys.argv[1:2], **{"host": "127.0.0.1", "port": int(sys.argv[2])} if sys.argv[1:] else {})
