"""Bringing an index up to date. The disk is the only thing that it asks, so it makes no difference
whether a tool, a command, git or an editor changed a file."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from reprise.actors.index.database import Database
from reprise.actors.index.sections import lines_of, read_source, sections
from reprise.actors.permissions.denied_paths import DeniedPaths
from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.index import SearchIndex
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.credentials import is_credential
from reprise.actors.tools.baseline.survey import GENERATED, UNSETTLED, is_settled, stamp_of
from reprise.actors.tools.file_tree import VERSION_CONTROL, walk

MAX_FILES = 100_000
_COMMIT_EVERY_S = 2.0


def out_of_reach(request: SearchIndex) -> Callable[[str], bool]:
    """A test of whether a deny rule covers an absolute path, or the sandbox hides it."""
    denied = DeniedPaths(request.deny, ("read", "search_code"), Path(request.workspace))
    hidden = tuple(f"{path}{os.sep}" for path in request.hidden)
    return lambda path: f"{path}{os.sep}".startswith(hidden) or bool(denied.covering(path))


def update(database: Database, request: SearchIndex, home: Path, pulse: Callable[[], None]) -> None:
    """Blocks. `pulse` is called often, and may raise; what was committed by then is kept. Files
    that are out of reach are not read, and leave the index."""
    workspace = Path(request.workspace)
    stamps = _stamps(workspace, home, out_of_reach(request), pulse)
    outdated = []
    for name, known in database.stamps().items():
        if stamps.get(name) == known != UNSETTLED:
            del stamps[name]
            continue
        pulse()
        file = database.file(key := database.key(name))
        if name in stamps and blob_key(read_source(workspace / file.path)) == file.digest:
            database.restamp(key, stamps.pop(name))
        else:
            outdated.append(key)
    database.remove(outdated)
    committed_at = time.monotonic()
    for name, stamp in stamps.items():
        pulse()
        path = os.fsdecode(name)
        if not is_credential(workspace / path):
            data = read_source(workspace / path)
            database.add(name, stamp, blob_key(data), list(sections(path, lines_of(path, data))))
        if time.monotonic() > committed_at + _COMMIT_EVERY_S:
            database.commit()
            committed_at = time.monotonic()
    database.commit()


def _stamps(
    workspace: Path, home: Path, is_left_out: Callable[[str], bool], pulse: Callable[[], None]
) -> dict[bytes, int]:
    stamps: dict[bytes, int] = {}
    private = () if workspace.is_relative_to(home) else f"{home}{os.sep}"
    for path, entry in walk(workspace, workspace, pulse, [], VERSION_CONTROL | GENERATED):
        if not entry.is_file(follow_symlinks=False) or entry.path.startswith(private):
            continue
        if is_left_out(entry.path):
            continue
        try:
            status = entry.stat(follow_symlinks=False)
        except OSError:
            continue
        stamps[os.fsencode(path)] = stamp_of(status) if is_settled(status) else UNSETTLED
        if len(stamps) > MAX_FILES:
            raise Refused("invalid", f"the workspace has over {MAX_FILES:,} files")
    return stamps
