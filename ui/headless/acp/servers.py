"""The MCP servers that an editor brings."""

from collections.abc import Sequence

from pydantic import ValidationError

from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import first_problem
from reprise.actors.settings.plugins import McpServer
from reprise.ui.headless.acp import params
from reprise.ui.session.settings import SessionSettings


def add_servers(settings: SessionSettings, given: Sequence[params.EditorMcpServer]) -> list[str]:
    """Returns a warning for each that cannot be used, which costs the conversation nothing else."""
    servers, warnings = dict(settings.startup.settings.mcp_servers), []
    for one in given:
        try:
            servers[one.name] = _server(one)
        except Refused as refusal:
            warnings.append(f"The editor's MCP server {one.name} is left out: {refusal.text}")
    settings.choices["mcp_servers"] = servers
    return warnings


def _server(given: params.EditorMcpServer) -> McpServer:
    if not given.name.strip() or "\0" in given.name:
        raise Refused("invalid", "it needs a name")
    try:
        if given.type == "stdio":
            env = {pair.name: pair.value for pair in given.env}
            return McpServer(command=given.command, args=tuple(given.args), env=env)
        if given.type == "http":
            return McpServer(url=given.url, headers={one.name: one.value for one in given.headers})
    except ValidationError as error:
        raise Refused("invalid", first_problem(error)) from None
    raise Refused("invalid", f"the transport {given.type} is not supported")
