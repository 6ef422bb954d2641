"""From an editor's content blocks to a message."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from reprise.actors.protocol.content import Upload
from reprise.actors.protocol.conversation import Prompt
from reprise.actors.runtime.errors import Refused
from reprise.ui.headless.acp import params

_MAX_NAME_CHARS = 1000


def prompt_of(blocks: Sequence[params.Block], folder: str) -> Prompt:
    """What is embedded is attached as the editor has it, saved or not. A link is only named, and
    the model reads it with its tools, under the session's permissions."""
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
    return Prompt(text=text, uploads=tuple(uploads))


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
