extends: grpo
summary: Each episode gets MCP servers of its own, which last until its answer and their state have been checked.
systems: [MCP-Universe RL]
env: mcp
