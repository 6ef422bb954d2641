"""The uploaded files of messages that were taken back."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from reprise.actors.protocol.content import Media, Upload
from reprise.actors.protocol.conversation import Withdrawn
from reprise.actors.protocol.store import ReadBlob
from reprise.actors.runtime.errors import Refused
from reprise.ui.session.session import Session

_NAME_CHARS = 60  # so many characters of any kind fit in a file's name


async def read_uploads(session: Session, withdrawn: Withdrawn) -> list[Upload]:
    uploads = []
    for one in withdrawn.uploads:
        if isinstance(one, Media):
            data = (await session.call(ReadBlob(key=one.blob))).data
        else:
            data = one.text.encode()
        uploads.append(Upload(name=one.name, data=data))
    return uploads


def save_uploads(uploads: Sequence[Upload], folder: Path, session: str) -> list[str]:
    """Write each to a private folder that is named like a draft of the session, and so is deleted
    with it. Returns their paths. It blocks."""
    paths = []
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        for one in uploads:
            name = os.path.basename(one.name)[-_NAME_CHARS:].rstrip(".") or "file"
            path = Path(tempfile.mkdtemp(".upload", f"{session}.", folder), name)
            path.write_bytes(one.data)
            paths.append(str(path))
    except OSError as error:
        text = f"the files of the message cannot be saved: {error.strerror}"
        raise Refused("unwritable", text) from None
    return paths
