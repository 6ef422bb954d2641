"""A file as an image or a PDF that a model can be sent."""

import os
from typing import BinaryIO

from reprise.actors import media
from reprise.actors.protocol.content import Media, blob_key
from reprise.actors.text.figures import sized
from reprise.actors.tools.base import ToolError


def read_media(file: BinaryIO, name: str) -> tuple[Media, bytes, str] | None:
    """What to send, its bytes and a description; None if it is neither an image nor a PDF, by its
    content. Blocks. Raises `ToolError` if it cannot be sent."""
    head = file.read(16) or b""
    is_pdf = media.is_pdf(head)
    size = file.seek(0, os.SEEK_END) if is_pdf or media.is_image(head) else 0
    file.seek(0)
    if not size:
        return None
    limit = media.MAX_PDF_BYTES if is_pdf else media.MAX_SOURCE_BYTES
    if size > limit:
        what = "a PDF" if is_pdf else "an image"
        raise ToolError(f"{name} is {sized(size)}; {what} may be at most {sized(limit)}.")
    try:
        data, mime, about = (media.fit_pdf if is_pdf else media.fit_image)(file.read(), name)
    except media.UnusableMedia as unfit:
        raise ToolError(str(unfit)) from None
    return Media(blob=blob_key(data), mime=mime, name=name, size=len(data)), data, about
