extends: grpo
summary: Each episode gets MCP servers of its own, which last until its answer and their state have been checked.
systems: [MCP-Universe RL]
family: Environments
basis: code
departs: >-
  [Servers are processes](mcp.md#mcp-universe-rl), in place of containers. `episode.max_starting`, `warm` and `max_grading`
  size the pipeline.
staleness: 2
env: mcp
