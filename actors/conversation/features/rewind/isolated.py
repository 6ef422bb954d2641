"""Journals what isolated subagents and attempts do outside their own worktrees.

Their records have all that they changed. What is inside a worktree reaches the conversation only by
landing. The rest takes effect at once, so it is copied to the conversation's journal, for undo.
"""

import os
from contextlib import suppress

import trio

from reprise.actors.conversation.features.rewind.preview_text import name_of
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.files import FileChanges, Omission, Rename
from reprise.actors.protocol.git import GitChanges
from reprise.actors.protocol.rewind import ReadNewChanges
from reprise.actors.protocol.store import FindSession
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import is_within
from reprise.actors.runtime.message import Value
from reprise.actors.tools.git_undo import layout
from reprise.actors.tools.git_undo.repository import decode, encode

_SLOT = "isolated_changes"
_KEPT_NAMES = 40
# Comparing refs around an untraced command also finds those of the worktrees that work beside it.
_OF_WORKTREES = ("refs/heads/reprise/", "refs/reprise/")


class _Followed(Value):
    """One subagent's worktree, and how much of its record has been read."""

    top: str
    git_folder: str
    branch: str
    read_through: str  # an entry
    names: tuple[str, ...] = ()  # of the first things that it changed elsewhere


class _Saved(Value):
    by_record: dict[str, _Followed]


class IsolatedChanges:
    """A change and the note that it was copied share a commit, so a crash repeats none."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._followed: dict[str, _Followed] = {}
        self._lock = trio.Lock()

    async def recover(self) -> None:
        """Call once the records that a crash left open have been repaired."""
        if saved := self._services.journal.get(_SLOT, _Saved):
            self._followed = dict(saved.by_record)
            await self.catch_up()
            self._followed = {}
            self._save()

    async def follow(self, record: str, folder: str) -> None:
        """Call before the subagent starts, or goes on, in this folder of a worktree."""
        from reprise.actors.worktrees.worktree import containing

        services, tip = self._services, self._services.journal.tip
        if record in self._followed:
            return
        if (worktree := containing(folder)) is None:
            raise Refused("missing", f"{folder} is no longer in a worktree")
        with suppress(Refused):  # it has no record yet
            tip = (await services.call_store(FindSession(reference=record, exact=True))).info.tip
        self._followed[record] = _Followed(
            top=os.path.realpath(worktree.top),
            git_folder=layout.git_folder_of(folder),
            branch=worktree.branch,
            read_through=tip or "",
        )
        self._save()

    async def finish(self, record: str) -> tuple[str, ...]:
        """Call when the subagent has ended. Returns the names of what it changed elsewhere."""
        async with self._lock:
            await self._copy()
            followed = self._followed.pop(record, None)
            self._save()
        return followed.names if followed else ()

    async def catch_up(self) -> None:
        if self._followed:
            with suppress(Refused):  # a damaged record must not stop the conversation
                async with self._lock:
                    await self._copy()

    async def _copy(self) -> None:
        """The records are read together, since two subagents may have changed the same file."""
        services, root = self._services, str(self._services.folder)
        after = {record: one.read_through for record, one in self._followed.items()}
        for record, entry, body in (await services.call_store(ReadNewChanges(after=after))).found:
            followed = self._followed[record]
            rest = _outside_of(followed, body, root)
            if rest.changes or rest.omissions or rest.gaps or rest.git:
                services.journal.append(rest)
            names = tuple(dict.fromkeys((*followed.names, *_names(rest))))[:_KEPT_NAMES]
            update = {"read_through": entry, "names": names}
            self._followed[record] = followed.model_copy(update=update)
        self._save()

    def _save(self) -> None:
        saved = _Saved(by_record=self._followed) if self._followed else None
        self._services.journal.put(_SLOT, saved)


def _outside_of(worktree: _Followed, entry: FileChanges, root: str) -> FileChanges:
    """The part of a record's entry that is not in its worktree, as an entry of workspace `root`."""

    def is_outside(path: str) -> bool:
        return not is_within(path, worktree.top)

    omissions = [one for one in entry.omissions if is_outside(one.path)]
    for step in entry.changes:
        if isinstance(step, Rename) and is_outside(step.source) != is_outside(step.path):
            arrived = Omission(path=step.source, reason="removed_outside")
            left = Omission(path=step.path, reason="outside")
            omissions.append(arrived if is_outside(step.source) else left)
    in_git = (_shared(worktree, one, entry, root) for one in entry.git)
    update = {
        "workspace": root,
        "isolated": True,
        "changes": tuple(step for step in entry.changes if all(map(is_outside, step.paths))),
        "omissions": tuple(omissions),
        "git": tuple(filter(None, in_git)),
    }
    return entry.model_copy(update=update)


def _shared(
    worktree: _Followed, changes: GitChanges, entry: FileChanges, root: str
) -> GitChanges | None:
    """Without the worktree's own `HEAD`, index and branch, which go when it does."""
    folder = os.path.normpath(f"{entry.workspace}/{decode(changes.folder)}")
    if folder == worktree.git_folder or is_within(folder, worktree.top):
        return None
    branch = worktree.branch
    own = {layout.BRANCHES + branch, f"branch.{branch}.remote", f"branch.{branch}.merge"}
    if entry.by == "unknown":
        own.update(decode(one.name) for one in changes.steps if one.name.startswith(_OF_WORKTREES))
    steps = tuple(step for step in changes.steps if decode(step.name) not in own)
    if all(step.before == step.after for step in steps):
        steps = ()
    if not (steps or changes.gaps or changes.pushed_to):
        return None
    unpushed = {name: one for name, one in changes.unpushed.items() if decode(name) not in own}
    update = {"folder": encode(os.path.relpath(folder, root)), "steps": steps, "unpushed": unpushed}
    return changes.model_copy(update=update)


def _names(entry: FileChanges) -> list[str]:
    if entry.by == "unknown":
        return []
    paths = (path for step in entry.changes for path in step.paths)
    refs = (
        decode(step.name)
        for one in entry.git
        for step in one.steps
        if step.kind == "ref" and step.before != step.after
    )
    return [name_of(entry.workspace, one) for one in (*paths, *refs)]
