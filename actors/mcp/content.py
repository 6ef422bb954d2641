"""What a server sends, in the form that a model reads. All of it blocks, to shrink images."""

import base64
import io
import json
from contextlib import suppress
from typing import Any

from mcp import types

from reprise.actors.protocol.content import Media, Upload
from reprise.actors.protocol.plugins import MAX_RESULT_CHARS, PluginCommandResult, PluginToolResult
from reprise.actors.text.safe_text import clean, head_and_tail, one_line
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.media import read_media

_MAX_MEDIA = 8


def convert(result: types.CallToolResult) -> PluginToolResult:
    found: list[tuple[Media, bytes]] = []
    lines = [_text_of(block, found) for block in result.content]
    data = result.structured_content
    if data is not None and not _is_repeated(data, lines):
        lines.append(json.dumps(data, ensure_ascii=False))
    return PluginToolResult(
        text=head_and_tail("\n".join(lines), MAX_RESULT_CHARS, "they were not kept"),
        failed=result.is_error,
        media=tuple(media for media, _ in found),
        blobs={media.blob: content for media, content in found},
    )


def prompt_message(result: types.GetPromptResult, more_words: str) -> PluginCommandResult:
    """Its messages become one of the user's, with their roles marked if there are two."""
    found: list[tuple[Media, bytes]] = []
    is_dialogue = any(one.role != "user" for one in result.messages)
    parts = [
        (f"{one.role}: " if is_dialogue else "") + _text_of(one.content, found)
        for one in result.messages
    ]
    uploads = tuple(Upload(name=media.name, data=data) for media, data in found)
    text = "\n\n".join([*parts, more_words]).strip()
    return PluginCommandResult(text=text, to_model=True, uploads=uploads)


def resource_data(part: types.TextResourceContents | types.BlobResourceContents) -> bytes:
    if isinstance(part, types.TextResourceContents):
        return clean(part.text).encode()
    return base64.b64decode(part.blob)


def _text_of(block: types.ContentBlock, found: list[tuple[Media, bytes]]) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return _attach(block.data, f"image {len(found) + 1}", block.mime_type, found)
        case types.ResourceLink():
            about = f": {block.description}" if block.description else ""
            return f"[a link to {block.uri} ({block.name}){about}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return _attach(blob.blob, one_line(str(blob.uri), 200), blob.mime_type, found)
        case _:
            return f"[{block.type} was left out: it cannot be sent to the model]"


def _attach(encoded: str, name: str, mime: str | None, found: list[tuple[Media, bytes]]) -> str:
    try:
        data = base64.b64decode(encoded)
        if (mime or "").startswith("text/"):
            return f"[{name}]\n{data.decode(errors='replace')}"
        if len(found) == _MAX_MEDIA:
            return f"[{name} was left out: a result may hold {_MAX_MEDIA} images]"
        read = read_media(io.BytesIO(data), name)
    except (ToolError, ValueError) as error:
        return f"[{name} was left out: {error}]"
    if read is None:
        return f"[{name} was left out: {len(data):,} bytes of {mime or 'an unknown type'}]"
    found.append(read[:2])
    return f"[{name}: {read[2]}]"


def _is_repeated(data: Any, texts: list[str]) -> bool:
    """Servers are asked to send structured content as text too, and some wrap a plain value."""
    for text in texts:
        values = [text]
        with suppress(ValueError, RecursionError):
            values.append(json.loads(text))
        if any(data in (value, {"result": value}) for value in values):
            return True
    return False
