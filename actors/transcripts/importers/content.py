"""The words, images and files of one of another agent's messages."""

import base64
from dataclasses import dataclass, field

from reprise.actors import media
from reprise.actors.protocol.content import Attachment, Media, blob_key
from reprise.actors.text.safe_text import one_line
from reprise.actors.transcripts.importers import fields


@dataclass
class Content:
    texts: list[str] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    files: list[Attachment] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, self.texts))

    def __bool__(self) -> bool:
        return bool(self.media or self.files or self.text.strip())

    def attach(self, encoded: object, name: str = "image") -> None:
        """From base64, or a data URL. What no server would accept is only named."""
        text, name = fields.text(encoded), one_line(name, 200)
        try:
            data = base64.b64decode(text.partition(";base64,")[2] or text)
            is_pdf = media.is_pdf(data)
            if len(data) > (media.MAX_PDF_BYTES if is_pdf else media.MAX_SOURCE_BYTES):
                raise ValueError
            data, mime, _ = (media.fit_pdf if is_pdf else media.fit_image)(data, name)
        except (ValueError, media.UnusableMedia):
            where = f" at {one_line(text, 500)}" if text.startswith(("http:", "https:")) else ""
            self.texts.append(f"[{name}{where} could not be imported]")
            return
        self.media.append(Media(blob=blob_key(data), mime=mime, name=name, size=len(data)))
        self.blobs[self.media[-1].blob] = data
