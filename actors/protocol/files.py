"""The journal of changes to files."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import PlainSerializer, PlainValidator

from reprise.actors.protocol.git import GitChanges
from reprise.actors.runtime.message import Value

MAX_JOURNALED_BYTES = 20 * 1024 * 1024
IGNORED_BYTES_PER_TURN = 50_000_000

_RAW_BYTE = re.compile("[\udc80-\udcff]")
_ESCAPED_BYTE = re.compile("//([89a-f][0-9a-f])")


def escape_path(path: str) -> str:
    """JSON cannot hold a name that is not UTF-8, so such a byte is written as `//e9`. No resolved
    path has two slashes in a row."""
    return _RAW_BYTE.sub(lambda byte: f"//{ord(byte[0]) & 0xFF:x}", path)


def unescape_path(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError("a path must be a string")
    return _ESCAPED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), text)


# Absolute, with the links above it resolved, as `os.fsdecode` gives it.
FilePath = Annotated[
    str, PlainValidator(unescape_path), PlainSerializer(escape_path, str, when_used="json")
]


class FileState(Value):
    kind: Literal["absent", "file", "link", "folder"]
    # A file's bytes or a link's target. None for a file that was too large to keep.
    blob: str | None = None
    mode: int = 0

    @property
    def is_uncopied(self) -> bool:
        return self.kind == "file" and self.blob is None


ABSENT = FileState(kind="absent")


class FileChange(Value):
    path: FilePath
    before: FileState
    after: FileState
    # Another name of the same file, on each side, if it is known to be a hard link.
    before_link: FilePath = ""
    after_link: FilePath = ""
    by_git: bool | None = None  # whether git checked it out; None if the writer was not traced

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,)

    def inverted(self) -> "FileChange":
        return FileChange(
            path=self.path,
            before=self.after,
            after=self.before,
            before_link=self.after_link,
            after_link=self.before_link,
        )


class Rename(Value):
    """A file, link or whole folder of any size went from `source` to `path`, and no copy was
    needed. One of the two may be outside the workspace. What the rename replaced is removed by the
    step before it."""

    source: FilePath
    path: FilePath
    exchange: bool = False  # what was at `path` went to `source`

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.source, self.path)

    def inverted(self) -> "Rename":
        return Rename(source=self.path, path=self.source, exchange=self.exchange)


# Steps are in order, and each names paths as they were at its moment.
Step = FileChange | Rename

OmissionReason = Literal[
    "outside",  # it was written outside the workspace
    "removed_outside",  # it was removed outside the workspace
    "generated",  # a dependency or cache folder, which stands for all that changed in it
    "over_budget",  # the turn had saved as much as it may
    "unreadable",
    "special",  # a pipe, socket or device
]
OUTSIDE: tuple[OmissionReason, ...] = ("outside", "removed_outside")


class Omission(Value):
    """A path that changed, of which only the name is kept."""

    path: FilePath
    reason: OmissionReason


def blobs_in(changes: Iterable[Step]) -> list[str]:
    edits = (change for change in changes if isinstance(change, FileChange))
    return [state.blob for change in edits for state in (change.before, change.after) if state.blob]


class FileChanges(Value):
    """What the branch did to files. Going back over it takes the changes back."""

    type: Literal["file_changes"] = "file_changes"
    workspace: str
    call: str
    changes: tuple[Step, ...]
    # tool: saved before anything is touched, so after a crash it may never have been made.
    # command: made by the call's own processes.
    # unknown: found by comparing copies, so it may be the user's own work, and goes back only if
    # that is chosen.
    # restore: files were rewound, and the conversation went on.
    by: Literal["tool", "command", "unknown", "restore"] = "tool"
    doubt: str = ""  # why someone else may have made them: "a background job ran"
    gaps: tuple[str, ...] = ()  # what could not be recorded and has no path, and why
    omissions: tuple[Omission, ...] = ()
    git: tuple[GitChanges, ...] = ()
    imported: bool = False  # it came in a bundle, so it may touch nothing outside or in a .git
    # An isolated subagent made them outside its worktree. What it moved from anywhere into that
    # worktree counts as removed, and has a copy.
    isolated: bool = False
    secret_blobs: tuple[str, ...] = ()  # the copies that hold a secret, which exports leave out
    reverts: str = ""  # the prompt whose turn it takes back
    title: str = ""  # of an edit that the user made between turns, which an undo takes back alone
    landed: str = ""  # the name of the worktree that they came from


class Restore(Value):
    """Saved before a rewind touches anything. `before` is what was really there, so this is enough
    to finish the rewind after a crash, or to take it back. Going back over it changes nothing."""

    type: Literal["restore"] = "restore"
    workspace: str
    changes: tuple[Step, ...]
    # The steps before this one clear the way, and the rest fill it. The first release saved none,
    # and its changes are in no useful order.
    split: int | None = None
    git: tuple[GitChanges, ...] = ()
    overwritten: tuple[str, ...] = ()  # the names of files that held someone else's work
    secret_blobs: tuple[str, ...] = ()  # as in `FileChanges`
    imported: bool = False


def as_imported(body: FileChanges | Restore) -> FileChanges | Restore:
    """Marked, if going back over it could do more than write ordinary files in the workspace."""
    inside = body.workspace.rstrip("/") + "/"
    reaches_further = body.git or any(
        isinstance(one, Rename) or not one.path.startswith(inside) or "/.git" in one.path.lower()
        for one in body.changes
    )
    return body.model_copy(update={"imported": True}) if reaches_further else body
