"""Use the tools of MCP servers, which each episode has to itself."""

from upturn.envs.mcp.environment import McpEnvironment

__all__ = ["McpEnvironment"]
