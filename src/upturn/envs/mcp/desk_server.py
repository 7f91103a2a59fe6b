"""The embedded server: a help desk with tickets and staff. It keeps its state in memory, and `load` fills it."""

import json

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

READ_ONLY = ToolAnnotations(read_only_hint=True)


def make_server() -> MCPServer:
    server = MCPServer("desk", log_level="CRITICAL")
    tickets: dict[str, list[str]] = {}  # By number: item, place, owner, status.
    staff: dict[str, list[str]] = {}  # By name: team, boss.

    def ticket(number: str) -> list[str]:
        if number not in tickets:
            raise ToolError("no such ticket")
        return tickets[number]

    def known(name: str) -> str:
        if name not in staff:
            raise ToolError("no such person")
        return name

    @server.tool(annotations=READ_ONLY, structured_output=False)
    async def find(word: str) -> str:
        """List tickets."""
        found = {n: t for n, t in tickets.items() if t[3] == "open" and word.casefold() in map(str.casefold, t[:3])}
        return "\n".join(f"{n}: {item}, {place}, {owner}" for n, (item, place, owner, _) in found.items()) or "none"

    @server.tool(annotations=READ_ONLY, structured_output=False)
    async def who(name: str) -> str:
        """Show a person."""
        return "team {}, boss {}".format(*staff[known(name)])

    @server.tool(structured_output=False)
    async def close(number: str) -> str:
        """Close a ticket."""
        ticket(number)[3] = "closed"
        return "closed"

    @server.tool(structured_output=False)
    async def give(number_and_name: str) -> str:
        """Hand it over."""
        number, _, name = number_and_name.partition(" ")
        ticket(number)[2] = known(name)
        return "given"

    @server.tool(structured_output=False)
    async def load(data: str) -> str:
        """Fill the desk."""
        for kept, loaded in zip((tickets, staff), json.loads(data), strict=True):
            kept.update(loaded)
        return "loaded"

    @server.tool(annotations=READ_ONLY, structured_output=False)
    async def dump() -> str:
        """Show each ticket's owner and status."""
        return " ".join(f"[{number} {owner} {status}]" for number, (_, _, owner, status) in tickets.items())

    return server
