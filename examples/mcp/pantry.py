"""An MCP server that keeps a pantry in `stock.json`. It speaks stdio, or HTTP if it is given a port."""

import json
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

STOCK = Path("stock.json")  # In the episode's own working folder.
READ_ONLY = ToolAnnotations(read_only_hint=True)
server = MCPServer("pantry")


def stock_with(item: str) -> dict[str, str]:
    stock = json.loads(STOCK.read_text())
    if item not in stock:
        raise ToolError(f"there is no {item}")
    return stock


@server.tool(annotations=READ_ONLY)
def where(item: str) -> str:
    """Say where an item is kept."""
    return stock_with(item)[item]


@server.tool()
def discard(item: str) -> str:
    """Throw an item away."""
    STOCK.write_text(json.dumps({name: place for name, place in stock_with(item).items() if name != item}))
    return "gone"


@server.tool(annotations=READ_ONLY)
def inventory() -> str:
    """List all items."""
    return ", ".join(json.loads(STOCK.read_text()))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
