"""What the command line and the full screen share when they export a session."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from reprise.actors.runtime.errors import Refused
from reprise.actors.secrets.known import mask_for
from reprise.actors.settings.paths import Home
from reprise.actors.settings.schema import Settings
from reprise.actors.store.read_only import read_only
from reprise.actors.text.figures import counted
from reprise.actors.transcripts import markdown
from reprise.actors.transcripts.document import Document
from reprise.actors.transcripts.files import writing
from reprise.actors.transcripts.redaction import Redactor

Format = Literal["md", "html", "jsonl"]

_BY_SUFFIX: dict[str, Format] = {
    ".md": "md",
    ".markdown": "md",
    ".html": "html",
    ".htm": "html",
    ".jsonl": "jsonl",
}


class Rendered(NamedTuple):
    data: bytes
    remark: str  # on what was redacted, to follow the file's name


def format_of(name: str, default: Format) -> Format:
    return _BY_SUFFIX.get(Path(name).suffix.lower(), default)


def check_target(home: Home, path: Path) -> None:
    own = (home.database, home.config, home.token)
    if path.exists() and any(one.exists() and path.samefile(one) for one in own):
        raise Refused("invalid", f"{path} is one of Reprise's own files; choose another name")


def redactor_for(home: Home, folder: str, settings: Settings | None) -> Redactor:
    """Blocks. It knows the secrets of this process and of the session's folder."""
    return Redactor(mask_for(home, Path(folder), os.environ, settings).values)


def render(document: Document, kind: Format, redactor: Redactor | None) -> Rendered:
    """Without a redactor, it is a full copy."""
    if redactor is not None:
        document = document.redacted(redactor)
    remark = _remark(redactor, "; images are not checked" if document.images else "")
    if kind == "md":
        return Rendered(markdown.render(document.info, document.entries).encode(), remark)
    from reprise.actors.transcripts.html import page

    return Rendered(page.render(document, redacted=redactor is not None).encode(), remark)


def write_bundle(
    home: Home, session: str, path: Path, overwrite: bool, redactor: Redactor | None
) -> str:
    """Returns the remark on what was redacted."""
    from reprise.actors.store import bundles

    with read_only(home.database) as sql, writing(path, overwrite=overwrite, private=True) as file:
        bundles.write_bundle(sql, session, file, redactor)
    return _remark(redactor, "; --no-redact makes a full copy")


def _remark(redactor: Redactor | None, more: str) -> str:
    if redactor is None:
        return " (not redacted)"
    count = len(redactor.found)
    return (
        f" ({counted(count, 'secret')} redacted{more})"
        if count
        else f" (no secret recognised{more})"
    )
