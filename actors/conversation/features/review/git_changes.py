"""The changes that git knows of, in the form that the journal's have. Everything here blocks."""

import os
import re
from pathlib import Path

from reprise.actors.conversation.features.review.changes import Changes
from reprise.actors.conversation.features.rewind.preview_text import Effect, effect_of, name_list
from reprise.actors.protocol.files import FileChange
from reprise.actors.protocol.rewind import FileLine
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings.paths import repository_root
from reprise.actors.text.safe_text import clean, one_line
from reprise.actors.tools.states import ABSENT, PathContents, file_snapshot, read_state
from reprise.actors.worktrees import comparison, worktree
from reprise.actors.worktrees.checkout import (
    EXECUTABLE,
    LINK,
    SUBMODULE,
    Access,
    Checkout,
    holds,
    read_objects,
)

_MAX_FILES = 2000
_MAX_FILE_BYTES = 2 * 1024 * 1024
_MAX_BYTES = 64 * 1024 * 1024  # of each side
_LFS_POINTER = b"version https://git-lfs"


class _NotCompared(Exception):
    """The text says why a file has no diff."""


def in_git(folder: Path, access: Access, base: str | None) -> Changes:
    """Since the last commit, or with a `base`, which may be empty, since the branch left it."""
    top, found = repository_root(folder), Changes()
    if not os.path.exists(top / ".git"):
        raise Refused("missing", "this folder is not in a git repository")

    def from_workspace(name: str) -> str:
        return clean(os.path.relpath(top / name, folder))

    checkout = Checkout(top, access)
    if base is None:
        commit = comparison.head_tree(checkout)
    else:
        own = worktree.containing(folder)
        parent = comparison.branch_name(Checkout(own.target, access)) if own else ""
        name, commit = comparison.branch_point(checkout, base, parent)
        found.base = one_line(name, 100)
    files = comparison.changed_files(checkout, commit)
    if len(files) > _MAX_FILES:
        found.caveats.append(f"only {_MAX_FILES:,} of {len(files):,} changed files are shown")
    files, committed = (
        sorted(files[:_MAX_FILES], key=lambda one: one.name),
        checkout.entries(commit),
    )
    ids = [committed[one.source].split()[1] for one in files if one.source in committed]
    objects, room = read_objects(checkout, ids, _MAX_FILE_BYTES, _MAX_BYTES), _MAX_BYTES
    converted = comparison.converted(checkout, [one.source for one in files])
    for file in files:
        name, entry = from_workspace(file.name), committed.get(file.source)
        try:
            new = _present(top, file.name, min(room, _MAX_FILE_BYTES))
            old = ABSENT
            if entry:
                is_converted = file.source in converted
                old = _committed(checkout, file.source, entry, objects, new, is_converted)
        except _NotCompared as why:
            line = FileLine(name=name, action="restore" if entry else "create", why=str(why))
            found.effects.append(Effect(line))
            continue
        room -= len(new.data or b"")
        found.blobs |= {one.state.blob: one.data or b"" for one in (old, new) if one.state.blob}
        change = FileChange(path=str(top / file.name), before=old.state, after=new.state)
        line = effect_of(str(folder), change).line.model_copy(update={"name": name})
        if file.source != file.name:
            line = line.model_copy(update={"source": from_workspace(file.source)})
        if line.source or old != new:
            found.effects.append(Effect(line, change))
    if staged := comparison.staged_and_changed(checkout):
        names = name_list(map(from_workspace, staged))
        found.caveats.append(f"git has another version staged, which a commit would take: {names}")
    return found


def _present(top: Path, name: str, most_bytes: int) -> PathContents:
    if os.path.exists(top / name / ".git"):
        raise _NotCompared("a repository of its own")
    try:
        found = read_state(top / name, most_bytes) if holds(top, name) else ABSENT
    except OSError as error:
        raise _NotCompared(f"it cannot be read: {error.strerror}") from None
    if found.state.is_uncopied:
        raise _NotCompared("too large to compare")
    return found


def _committed(
    checkout: Checkout,
    name: str,
    entry: str,
    objects: dict[str, bytes],
    now: PathContents,
    is_converted: bool,
) -> PathContents:
    """The file as a checkout would write it. Of its mode, git knows only whether it can be run."""
    kind, key = entry.split()
    if (data := objects.get(key)) is None:
        raise _NotCompared("a submodule" if kind == SUBMODULE else "too large to compare")
    if kind == LINK:
        link = file_snapshot(data, 0).state.model_copy(update={"kind": "link"})
        return PathContents(link, data)
    if data.startswith(_LFS_POINTER):
        raise _NotCompared("kept by Git LFS")
    if is_converted:
        data = checkout.run("cat-file", "--filters", f"--path={name}", key)
    if now.data and b"\n" in now.data and _line_end(now.data) != _line_end(data):
        # Where git stores both kinds of line end alike, the file keeps the kind that it has.
        alike = re.sub(rb"\r?\n", _line_end(now.data), data)
        data = alike if checkout.id_as_stored(name, alike) == key else data
    mode = now.state.mode if now.state.kind == "file" else 0o644
    if (kind == EXECUTABLE) != bool(mode & 0o100):
        mode = mode | (mode & 0o444) >> 2 if kind == EXECUTABLE else mode & ~0o111
    return file_snapshot(data, mode)


def _line_end(data: bytes) -> bytes:
    """The one that most lines have."""
    return b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"
