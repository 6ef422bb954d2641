"""The MCP actor: the client of one server."""
