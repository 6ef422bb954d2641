"""The MCP actor: the client of one server.

Each server has an actor of its own, so a flood or a crash in one affects no other. It also keeps
the MCP SDK, which is slow to import, out of the conversation's process.
"""
