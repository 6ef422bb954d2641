"""Putting a plan in an order that can be resumed, or reversed, from any point.

The first half clears the way: it removes, and sets aside what is to be renamed. The second half
fills it. No step undoes another of its half, so a half that was cut off can simply be run again.
"""

import os
import re
from collections.abc import Iterable, Mapping

from reprise.actors.conversation.features.rewind.plan import PathStatus
from reprise.actors.conversation.features.rewind.steps import Renames
from reprise.actors.protocol.files import ABSENT, FileChange, FileState, Rename, Step

_ASIDE = re.compile(r"\.reprise-moved-[0-9a-f]{12}")


def is_aside(path: str) -> bool:
    """Whether this is the name that something has between the two halves."""
    return _ASIDE.fullmatch(os.path.basename(path)) is not None


def in_halves(
    root: str, changes: Iterable[FileChange], renames: Renames, statuses: Mapping[str, PathStatus]
) -> tuple[list[Step], list[Step]]:
    """Folders whose modes forbid the work are opened first, and get their modes last."""
    clearing: dict[str, Step] = {}
    filling: list[Step] = []
    for path, start in renames.sources.items():
        if statuses[start].state == ABSENT:  # it is made again from its copy
            continue
        aside = os.path.join(root, f".reprise-moved-{os.urandom(6).hex()}")
        clearing[start] = Rename(source=start, path=aside)
        filling.append(Rename(source=aside, path=path))
    modes: dict[str, FileState] = {}
    folders: set[str | None] = {root, *renames.destinations} if renames.sources else set()
    for change in changes:
        opened = {"before": _opened(change.before), "after": _opened(change.after)}
        if change.after == ABSENT:
            clearing[change.path] = change.model_copy(update=opened)
            folders.add(change.path)
        else:
            filling.append(change.model_copy(update=opened))
            modes[change.path] = change.after
            folders.add(renames.start_of(change.path))
    folders.update(map(os.path.dirname, clearing))
    folders.update(renames.start_of(os.path.dirname(step.path)) for step in filling)
    opening: list[Step] = []
    for folder in sorted(filter(None, folders)):
        status = statuses.get(folder)
        if status and status.is_own and status.state != _opened(status.state):
            opening.append(
                FileChange(path=folder, before=status.state, after=_opened(status.state))
            )
            if not isinstance(clearing.get(folder), FileChange):
                modes.setdefault(renames.end_of(folder), status.state)
    closing = [
        FileChange(path=path, before=_opened(state), after=state)
        for path, state in sorted(modes.items(), reverse=True)
        if state != _opened(state)
    ]
    filling.sort(key=lambda step: step.path)  # a rename stays before a change to what it brings
    return opening + [clearing[path] for path in sorted(clearing, reverse=True)], filling + closing


def _opened(state: FileState) -> FileState:
    return FileState(kind="folder", mode=state.mode | 0o700) if state.kind == "folder" else state
