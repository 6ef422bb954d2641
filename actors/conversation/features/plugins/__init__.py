"""MCP servers, extensions and hooks, from the side of the conversation that uses them."""
