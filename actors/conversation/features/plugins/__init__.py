"""MCP servers and extensions, from the side of the conversation that uses them."""
