"""The diffs and lists of names that a preview shows."""

import os
from collections.abc import Iterable, Mapping, Sequence

from reprise.actors.protocol.files import FileChange, FileState
from reprise.actors.protocol.rewind import FileLine
from reprise.actors.text.encodings import decode
from reprise.actors.text.safe_text import clean
from reprise.actors.tools import diffs

_MAX_COMPARED_BYTES = 2 * 1024 * 1024
_MAX_SHOWN_CHARS = 2_000_000


def with_diffs(
    lines: Mapping[str, FileLine], changes: Sequence[FileChange], blobs: Mapping[str, bytes]
) -> dict[str, FileLine]:
    shown, room = dict(lines), _MAX_SHOWN_CHARS
    for change in changes:
        line = lines[change.path]
        if not line.name.endswith("/"):
            diff = _diff(line.name, change, blobs) if room > 0 else "\\ Too many diffs to show\n"
            shown[change.path] = line.model_copy(update={"diff": diff})
            room -= len(diff)
    return shown


def _diff(name: str, change: FileChange, blobs: Mapping[str, bytes]) -> str:
    old, new = change.before, change.after
    header = diffs.header(name, old.kind != "absent", new.kind != "absent")
    is_chmod = old.kind == new.kind and old.mode != new.mode
    note = f"\\ The mode changes from {old.mode:03o} to {new.mode:03o}\n" if is_chmod else ""
    if old.blob and (old.kind, old.blob) == (new.kind, new.blob):
        return header + note
    try:
        texts = [_text(state, blobs) for state in (old, new)]
    except ValueError as why:
        return f"{header}\\ {why}\n{note}"
    return clean(diffs.bounded(diffs.unified(name, *texts))) + note


def _text(state: FileState, blobs: Mapping[str, bytes]) -> str | None:
    if state.kind in ("absent", "folder"):
        return None if state.kind == "absent" else "(a folder)\n"
    if state.blob is None or state.blob not in blobs:
        raise ValueError("No copy of it is kept")
    data = blobs[state.blob]
    if state.kind == "link":
        return f"(a link to {os.fsdecode(data)})\n"
    if len(data) > _MAX_COMPARED_BYTES or (decoded := decode(data)) is None:
        raise ValueError("A binary or very large file")
    return decoded


def name_list(names: Iterable[str], most: int = 8) -> str:
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
