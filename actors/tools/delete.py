"""`delete`."""

import os
from collections.abc import Iterator
from pathlib import Path

import trio

from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.figures import counted, sized
from reprise.actors.tools import diffs
from reprise.actors.tools.base import Arguments, CallContext, PreparedCall, Tool, ToolError
from reprise.actors.tools.changes import FileDraft, diff_of, plan_changes
from reprise.actors.tools.paths import ResolvedPath, place_of, to_write
from reprise.actors.tools.spellings import FILE, REMARKS, Spelling

MAX_ENTRIES = 10_000
MAX_TOTAL_BYTES = 128 * 1024 * 1024

_DELETE = (
    "Delete a file, a link (not what it points to), or a folder with all that is in it. A file "
    "that has changed since you read it must be read again first."
)


class DeleteArguments(Arguments):
    path: str

    spelling = Spelling(FILE, REMARKS, {"recursive": True})


def _contents(folder: Path) -> Iterator[Path]:
    """Each folder after what is in it."""
    for name in sorted(os.listdir(folder)):
        trio.from_thread.check_cancelled()
        path = folder / name
        if path.is_dir() and not path.is_symlink():
            yield from _contents(path)
        yield path


def _empty(draft: FileDraft, place: ResolvedPath, workspace: Path) -> None:
    paths, total = [], 0
    for path in _contents(place.path):
        paths.append(path)
        size = path.lstat().st_size
        total += size if size <= MAX_JOURNALED_BYTES else 0
        if len(paths) > MAX_ENTRIES or total > MAX_TOTAL_BYTES:
            raise ToolError(
                f"{place.name} holds more than {MAX_ENTRIES:,} entries or "
                f"{sized(MAX_TOTAL_BYTES)}, too much to save for undo. Use execute to remove it."
            )
    for path in paths:
        draft.remove(place_of(path, workspace))
        if path.name.lower() in (".git", ".reprise") or is_credential(path):
            draft.paths.append(path)  # these ask, even where the folder would not


def _diff(draft: FileDraft) -> str:
    """Names first: in a large folder they matter more than the first files' content."""
    files = [one for one in draft.changes if one.before.state.kind != "folder"]
    if len(files) > 20:
        return "".join(diffs.header(one.place.name, True, False) for one in files)
    return "".join(map(diff_of, files))


async def _delete(arguments: DeleteArguments, workspace: CallContext) -> PreparedCall:
    place = await to_write(arguments.path, workspace, follow=False)

    def fill(draft: FileDraft) -> str:
        if workspace.folder.resolve().is_relative_to(place.path):
            raise ToolError("The workspace, and the folders above it, cannot be deleted.")
        is_folder = draft.look(place).state.kind == "folder"
        if is_folder:
            _empty(draft, place, workspace.folder)
        draft.remove(place)
        draft.diff = _diff(draft)
        files = [one.before.state for one in draft.changes if one.before.state.kind != "folder"]
        summary = f"Deleted {place.name}"
        summary += f" and the {counted(len(files), 'file')} in it." if is_folder else "."
        return summary

    return await plan_changes("delete", workspace, [place], fill)


TOOL = Tool("delete", _DELETE, DeleteArguments, _delete)
