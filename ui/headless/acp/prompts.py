"""From what an editor sends to our own forms: its content blocks, and its MCP servers."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

from reprise.actors.protocol.content import Upload
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.protocol.plugins import FILE_RESOURCE, RESOURCE
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.message import first_problem
from reprise.actors.settings.plugins import McpServer
from reprise.ui.headless.acp import params
from reprise.ui.session.mentions import find_mentions
from reprise.ui.session.startup import SessionSettings

_MAX_NAME_CHARS = 1000


def prompt_of(blocks: Sequence[params.Block], folder: str) -> Prompt:
    """What is embedded is attached as the editor has it, saved or not. A link is only named, and
    the model reads it with its tools, under the session's permissions. Of the mentions in the text,
    which may have been pasted, only those of MCP servers' resources count."""
    text = ""
    uploads: list[Upload] = []
    for block in blocks:
        gap = " "
        match block:
            case params.TextContent():
                words, gap = block.text, "\n" if text and not text.endswith("`") else ""
            case params.LinkBlock():
                words = f"`{_name(block.uri, folder)}`"
            case params.ImageBlock():
                name = _name(block.uri, folder) if block.uri else ""
                name = name if 0 < len(name) < _MAX_NAME_CHARS else f"image {len(uploads) + 1}"
                uploads.append(Upload(name=name, data=_decoded(block.data, name)))
                continue
            case params.ResourceBlock(resource=held):
                name = _name(held.uri, folder)
                data = _decoded(held.blob, name) if held.text is None else held.text.encode()
                uploads.append(Upload(name=name, data=data))
                words = f"`{name}`"
        touching = text[-1:].strip() and words[:1].strip()
        text += gap + words if touching else words
    named = find_mentions(text, Path(folder)).files
    files = (one for one in named if RESOURCE.fullmatch(one) and not FILE_RESOURCE.match(one))
    return Prompt(text=text, files=tuple(files), uploads=tuple(uploads))


def _name(uri: str, folder: str) -> str:
    """A file by its path from the workspace, with any range of lines; all else as it is."""
    try:
        parts = urlsplit(uri)
    except ValueError:
        return uri[:_MAX_NAME_CHARS]
    if parts.scheme != "file" or parts.netloc not in ("", "localhost") or "%00" in parts.path:
        return uri[:_MAX_NAME_CHARS]
    path = Path(unquote(parts.path).replace("\0", ""))
    real = Path(os.path.realpath(path.parent)) / path.name
    name = str(real.relative_to(folder) if real.is_relative_to(folder) else path)
    return (f"{name}#{parts.fragment}" if parts.fragment else name)[:_MAX_NAME_CHARS]


def _decoded(data: str, name: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise Refused("invalid", f"the data of {name} is not in base64") from None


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
        if given.type in ("http", "sse"):
            headers = {pair.name: pair.value for pair in given.headers}
            return McpServer.model_validate(
                {"url": given.url, "headers": headers, "transport": given.type}
            )
    except ValidationError as error:
        raise Refused("invalid", first_problem(error)) from None
    raise Refused("invalid", f"the transport {given.type} is not supported")
