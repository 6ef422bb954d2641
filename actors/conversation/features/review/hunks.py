"""Taking one hunk back, in a file's own bytes."""

import re
from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import FileChange
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.encodings import Encoding, detect
from reprise.actors.tools.diffs import split_lines
from reprise.actors.tools.merge import Conflict, merge
from reprise.actors.tools.states import read_state

_HEADER = re.compile(r"@@ -(\d{1,9}),(\d{1,9}) \+(\d{1,9}),(\d{1,9}) @@")


def reverted(change: FileChange, header: str, blobs: dict[str, bytes]) -> FileChange:
    """The change that takes one hunk of `change` back. `blobs` gains the new bytes."""
    old, new = change.before, change.after
    if old.kind == new.kind == "file":
        data = _without_hunk(blobs[old.blob or ""], blobs[new.blob or ""], header)
        old = new.model_copy(update={"blob": blob_key(data)})
        blobs[blob_key(data)] = data
    return FileChange(path=change.path, before=new, after=old)


def beside_later_edits(change: FileChange, blobs: dict[str, bytes]) -> FileChange:
    """The same change to the file as it is now, unless they conflict. Blocks."""
    with suppress(OSError, Conflict):
        now = read_state(Path(change.path))
        if now.state.blob and change.before.kind == change.after.kind == now.state.kind == "file":
            base, wanted = (blobs[one.blob or ""] for one in (change.before, change.after))
            data = merge(base, now.data or b"", wanted)
            blobs[blob_key(data)] = data
            after = now.state.model_copy(update={"blob": blob_key(data)})
            return FileChange(path=change.path, before=now.state, after=after)
    return change


def _without_hunk(old: bytes, new: bytes, header: str) -> bytes:
    """`new`, with the lines of the hunk that has this header as they were in `old`."""
    if (found := _HEADER.fullmatch(header)) is None:
        raise Refused("invalid", "that is no hunk")
    old_first, old_count, new_first, new_count = map(int, found.groups())
    before, after = (detect(data) or Encoding("utf-8") for data in (old, new))
    codec = _lossless(after)
    is_recoded = (before.name == "utf-8") != (after.name == "utf-8")
    if _lossless(before) != codec or (is_recoded and not (old.isascii() or new.isascii())):
        raise Refused("invalid", f"the file was {before.name}, and is now {after.name}")
    try:
        earlier = split_lines(old[len(before.bom) :].decode(codec, "surrogatepass"))
        lines = split_lines(new[len(after.bom) :].decode(codec, "surrogatepass"))
    except UnicodeDecodeError:
        raise Refused("invalid", f"the file is not valid {codec}") from None
    lines[_lines(new_first, new_count)] = earlier[_lines(old_first, old_count)]
    return old if lines == earlier else after.bom + "".join(lines).encode(codec, "surrogatepass")


def _lossless(encoding: Encoding) -> str:
    """A codec that finds the same lines, and gives every byte back."""
    return encoding.name if encoding.name.startswith(("utf-16", "utf-32")) else "latin-1"


def _lines(first: int, count: int) -> slice:
    start = first - bool(count)  # an empty range is named by the line before it
    return slice(start, start + count)
