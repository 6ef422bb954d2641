"""Files that come with a prompt."""

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from reprise.actors.protocol.content import Attachment, FileView, Media, Upload
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.links import risky_link
from reprise.actors.text.encodings import decode
from reprise.actors.text.figures import sized
from reprise.actors.text.line_ranges import LineRange, split_range
from reprise.actors.text.lines import open_regular
from reprise.actors.text.safe_text import clean
from reprise.actors.tools.base import ToolError
from reprise.actors.tools.ls import folder_listing
from reprise.actors.tools.media import read_media
from reprise.actors.tools.paths import ResolvedPath, missing, resolve, spelt
from reprise.actors.tools.seen import view_of

MAX_FILES = 50
MAX_TEXT_BYTES = 2 * 1024 * 1024
MAX_TOTAL_BYTES = 32 * 1024 * 1024
_LISTING_CHARS = 20_000


@dataclass(frozen=True)
class Attached:
    texts: tuple[Attachment, ...]
    media: tuple[Media, ...]
    blobs: dict[str, bytes]
    views: tuple[FileView, ...] = ()


def attach(
    folder: Path,
    names: Sequence[str],
    uploads: Sequence[Upload] = (),
    denied_by: Callable[[Path], str | None] = lambda _: None,
) -> Attached:
    """Blocks. Raises `Refused` naming the first file that cannot be attached."""
    sources: list[str | Upload] = [*dict.fromkeys(names), *uploads]
    if len(sources) > MAX_FILES:
        raise Refused("invalid", f"a message may have at most {MAX_FILES} attachments")
    texts, media, blobs, views, total = [], [], {}, [], 0
    for source in sources:
        name = source if isinstance(source, str) else source.name
        try:
            if isinstance(source, str):
                place, lines = _locate(name, folder)
                named = Path(os.path.normpath(folder / os.path.expanduser(split_range(name)[0])))
                if rule := denied_by(place.path) or denied_by(named):
                    raise ToolError(f"the rule {rule} denies reading {place.name}.")
                views.append(view_of(place.path))
                found = _read(place, lines)
            else:
                if rule := _denial_of_buffer(name, folder, denied_by):
                    raise ToolError(f"the rule {rule} denies reading {clean(spelt(name))}.")
                found = _recognise(io.BytesIO(source.data), clean(spelt(name)))
        except OSError as error:
            raise Refused("invalid", f"cannot attach {spelt(name)}: {error.strerror}") from None
        except ToolError as error:
            raise Refused("invalid", f"cannot attach: {str(error).removesuffix('.')}") from None
        if isinstance(found, Attachment):
            texts.append(found)
            total += len(found.text)
        else:
            media.append(found[0])
            blobs[found[0].blob] = found[1]
            total += found[0].size
        if total > MAX_TOTAL_BYTES:
            limit = sized(MAX_TOTAL_BYTES)
            raise Refused("invalid", f"cannot attach {spelt(name)}: a message may have {limit}")
    return Attached(tuple(texts), tuple(media), blobs, tuple(filter(None, views)))


def _denial_of_buffer(
    name: str, folder: Path, denied_by: Callable[[Path], str | None]
) -> str | None:
    """An editor names what it embeds by the file's path, perhaps with a range after a `#`."""
    paths = (folder / one.replace("\0", "") for one in (name, name.rpartition("#")[0] or name))
    spellings = (form(path) for path in paths for form in (os.path.normpath, os.path.realpath))
    return next(filter(None, map(denied_by, map(Path, spellings))), None)


def _locate(name: str, folder: Path) -> tuple[ResolvedPath, LineRange | None]:
    path, lines = resolve(name, folder).path, None
    if not os.path.lexists(path):
        name, lines = split_range(name)
        path = resolve(name, folder).path
    if link := risky_link(name, folder):
        raise ToolError(f"{link.warning}. To send that file, name it by its real path.")
    return ResolvedPath(path, clean(spelt(name))), lines


def _read(place: ResolvedPath, lines: LineRange | None) -> Attachment | tuple[Media, bytes]:
    if lines is not None:
        return _excerpt(place, lines)
    if place.path.is_dir():
        listing = folder_listing(place, _LISTING_CHARS)
        return Attachment(name=place.name.rstrip("/") + "/", text=listing)
    if not place.path.exists():
        raise missing(place)
    with open_regular(place.path) as file:
        return _recognise(file, place.name)


def _excerpt(place: ResolvedPath, lines: LineRange) -> Attachment:
    """Its name says which lines it holds. They may come from a file too large to attach whole."""
    if not place.path.exists():
        raise missing(place)
    if not 1 <= lines.first <= lines.last:
        raise ToolError(f"{place.name}{lines} is not a range; lines count up from 1.")
    with open_regular(place.path) as file:
        whole = _recognise(file, place.name, MAX_TOTAL_BYTES)
    if not isinstance(whole, Attachment):
        raise ToolError(f"{place.name} is not text, so it has no lines.")
    rows = whole.text.removesuffix("\n").split("\n")
    if lines.first > len(rows):
        raise ToolError(f"{place.name} ends at line {len(rows)}, before line {lines.first}.")
    held = LineRange(lines.first, min(lines.last, len(rows)))
    text = "\n".join(rows[held.first - 1 : held.last])
    if len(text) > MAX_TEXT_BYTES:
        raise ToolError(f"{place.name}{held} is over {sized(MAX_TEXT_BYTES)}; name fewer lines.")
    return Attachment(name=f"{place.name}{held}", text=text)


def _recognise(
    file: BinaryIO, name: str, max_bytes: int = MAX_TEXT_BYTES
) -> Attachment | tuple[Media, bytes]:
    if found := read_media(file, name):
        return found[:2]
    data = file.read(max_bytes + 1)
    decoded = decode(data)
    if decoded is None:
        raise ToolError(f"{name} is not text, an image or a PDF.")
    if len(data) > max_bytes:
        raise ToolError(
            f"{name} is over {sized(max_bytes)}; name it without @, and the model "
            "will read it in parts."
        )
    text = clean(decoded).replace("\r\n", "\n")
    return Attachment(name=name, text=text if "\n" in text else text.replace("\r", "\n"))
