"""Renames, and the copy and removal that stand in for one between file systems."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from reprise.actors.protocol.files import (
    ABSENT,
    MAX_JOURNALED_BYTES,
    FileChange,
    FileState,
    Rename,
    Step,
)
from reprise.actors.runtime.files import is_within
from reprise.actors.tracing import files
from reprise.actors.tracing.calls import Call
from reprise.actors.tracing.files import Stamp
from reprise.actors.tracing.outside import UnsavedPaths
from reprise.actors.tracing.scope import Scope
from reprise.actors.tracing.spool import Record, SpoolWriter
from reprise.actors.tracing.tracks import NotSaved, Track, Tracks


@dataclass
class _Move:
    number: int
    call: Call
    rename: Rename
    stamp: Stamp  # the source's. While it has this one, the move has not happened
    replaced: tuple[FileChange, ...]
    copies: list[FileChange]  # of what leaves the workspace, in case it is removed there
    still_open: list[Track]
    arrived: Track | None  # the copy that came in from another file system
    far_stamp: Stamp  # the destination's, which a move by copying has written already


class Moves:
    """Journals a move as a `Rename` where two changes to files would not do: for a folder, for a
    file that is too large to copy, and across the workspace's edge. A move into or out of an
    isolated worktree is journaled with copies, since undo cannot count on finding that worktree."""

    def __init__(
        self, spool: SpoolWriter, scope: Scope, tracks: Tracks, unsaved: UnsavedPaths
    ) -> None:
        self.waiting: list[_Move] = []  # their calls may not have returned
        self._spool = spool
        self._scope = scope
        self._tracks = tracks
        self._unsaved = unsaved
        self._gone_out: list[_Move] = []
        self._failed: dict[str, str] = {}  # where each was to go, by its source

    def rename(self, call: Call) -> None:
        source, path = call.source, call.path
        status, old = files.status_of(source), files.status_of(path)
        if status is None or (old and os.path.samestat(status, old)):
            return
        if files.is_folder(old) and not call.exchange and not _may_replace_folder(status, path):
            return  # `mv FILE FOLDER` tries this first
        if self._unsaved.is_made(source) and self._scope.generated(source) == source:
            self._scope.mark(path)  # pytest and Cargo fill their folders under another name
        leaves, arrives = self._scope.is_saved(source), self._scope.is_saved(path)
        is_taken_in = arrives and self._takes_in(source, path)
        if is_taken_in or (leaves and self._takes_in(path, source)):
            is_plain = True
        elif leaves and arrives:
            is_small = _is_small(status) and not (old and call.exchange and not _is_small(old))
            is_plain = is_small and self._tracks.touch(source, call) is not None
        elif leaves:  # to take back a move over something outside would leave nothing there
            track = self._tracks.by_path.get(source)
            is_plain = old is not None or (track is not None and track.before == ABSENT)
            is_plain &= not (call.exchange or (files.is_folder(status) and self._holds_old(source)))
        else:
            is_plain = not arrives or self._unsaved.is_made(source)
        if not is_plain:
            self._begin(call, Rename(source=source, path=path, exchange=call.exchange))
            return
        for name in self._names_in(source) if leaves or arrives else ("",):
            for one in (source + name, path + name):
                if self._scope.is_saved(one):
                    self._tracks.touch(one, call)
                elif is_taken_in and one != path + name and not self._unsaved.is_made(one):
                    self._keep_original(one, call)
                else:
                    self._unsaved.touch(one, removes=one != path + name)
        if not leaves and not self._unsaved.is_made(source):
            self._unsaved.disown(path)

    def removal(self, call: Call, status: os.stat_result) -> bool:
        """Whether the call ends a move by copying, which is then journaled as one."""
        source = call.path
        if source in self._tracks.by_path and not self._scope.is_inside(source):
            self._keep_original(source, call)  # its rename failed, so it was copied
            return True
        if files.is_folder(status):
            self._note_far_folder(source, status)
        if files.is_folder(status) or files.is_special(status):
            return False
        if self._scope.is_saved(source):
            for start, end in self._failed.items():
                path = end + source.removeprefix(start)
                is_new = is_within(source, start) and self._unsaved.is_made(path)
                if is_new and files.are_copies(source, path):
                    self._begin(call, Rename(source=source, path=path))
                    return True
        elif not (self._unsaved.is_made(source) or self._scope.generated(source)) and (
            copy := self._tracks.copy_of(source, status.st_size)
        ):
            if self._takes_in(source, copy.path):
                self._keep_original(source, call)
            else:
                self._begin(call, Rename(source=source, path=copy.path), copy)
            return True
        return False

    def settle(self, thread: int = 0, *, at_end: bool = False) -> None:
        for move in list(self.waiting):
            has_returned = at_end or move.call.thread == thread or move.call.has_returned()
            if files.stamp_at(move.rename.source)[:1] != move.stamp[:1]:
                self._confirm(move)
            elif has_returned:
                self._cancel(move)
            else:
                continue
            self.waiting.remove(move)

    def finish(self) -> None:
        self.settle(at_end=True)
        for move in self._gone_out:
            path = move.rename.path
            if not os.path.lexists(path):  # so it was only removed by a detour
                steps = (one.model_copy(update={"after": ABSENT}) for one in reversed(move.copies))
                self._spool.add(Record(number=move.number, steps=tuple(steps)))
            elif move.call.operation != "rename" and files.stamp_at(path) != move.far_stamp:
                self._unsaved.note_changed(path)

    def _takes_in(self, source: str, path: str) -> bool:
        return self._scope.is_isolated(path) and not self._scope.is_isolated(source)

    def _keep_original(self, source: str, call: Call) -> None:
        """Save what goes from outside into an isolated worktree, or else name it as removed."""
        if self._scope.generated(source) or self._tracks.touch(source, call) is None:
            self._unsaved.touch(source, removes=True)

    def _begin(self, call: Call, rename: Rename, arrived: Track | None = None) -> None:
        source, path = rename.paths
        tracked = self._tracks.by_path
        below = (f"{source}/", f"{path}/")
        affected = [one for one in rename.paths if one in tracked]
        if os.path.isdir(source) or rename.exchange:
            affected += [one for one in tracked if one.startswith(below)]
        still_open = self._tracks.close(dict.fromkeys(affected))
        replaced: tuple[FileChange, ...] = ()
        copies = []
        if not self._scope.is_saved(path):
            self._unsaved.touch(path)
            copies = [*filter(None, (self._copy(source + one) for one in self._names_in(source)))]
        elif not (arrived or rename.exchange) and (old := self._copy(path)):
            replaced = files.as_steps(old.model_copy(update={"after": ABSENT}))
        number, stamp = self._spool.next_number(), files.stamp_at(source)
        far_stamp = files.stamp_at(path)
        move = _Move(number, call, rename, stamp, replaced, copies, still_open, arrived, far_stamp)
        self.waiting.append(move)
        self._spool.add(Record(number=number, steps=_steps(move), void_if=(source, stamp)))

    def _confirm(self, move: _Move) -> None:
        source, path = move.rename.paths
        self._spool.add(Record(number=move.number, steps=_steps(move)))
        if move.arrived:
            self._tracks.vacate(move.arrived)
        self._gone_out = [
            one
            for one in self._gone_out
            if not (is_within(source, one.rename.path) or is_within(one.rename.path, source))
        ]
        if not self._scope.is_saved(path):
            self._unsaved.withdraw(path)
            if move.call.operation == "rename":
                self._unsaved.disown(path)
            self._gone_out.append(move)
        elif not move.rename.exchange:
            for made in self._unsaved.made_below(source) if os.path.isdir(path) else ():
                self._note_new(path + made.removeprefix(source))
        for track in move.still_open:
            now = path + track.path.removeprefix(source)
            if is_within(track.path, source) and self._scope.is_saved(now):
                self._tracks.resume(track, now)

    def _note_new(self, top: str) -> None:
        """The command made this in a folder outside, which it has now moved in."""
        paths = filter(self._scope.is_saved, (top + name for name in self._names_in(top)))
        copies = (one for one in map(self._copy, paths) if one and one.after != ABSENT)
        steps = tuple(one.model_copy(update={"before": ABSENT}) for one in copies)
        self._spool.add(Record(number=self._spool.next_number(), steps=steps))

    def _cancel(self, move: _Move) -> None:
        self._spool.add(Record(number=move.number))
        if not all(map(self._scope.is_saved, move.rename.paths)):
            self._failed[move.rename.source] = move.rename.path
        for track in move.still_open:
            self._tracks.resume(track, track.path)

    def _note_far_folder(self, source: str, status: os.stat_result) -> None:
        """A folder that is moved by copying is made or removed outside, which must go back too."""
        state = FileState(kind="folder", mode=stat.S_IMODE(status.st_mode))
        for start, end in self._failed.items():
            path = end + source.removeprefix(start)
            if not (is_within(source, start) and os.path.isdir(path)):
                continue
            if not self._scope.is_inside(source):
                step = FileChange(path=source, before=state, after=ABSENT)
            elif self._unsaved.is_made(path) and not self._scope.is_inside(path):
                step = FileChange(path=path, before=ABSENT, after=state)
                self._unsaved.withdraw(path)
            else:
                continue
            self._spool.add(Record(number=self._spool.next_number(), steps=(step,)))
            return

    def _copy(self, path: str) -> FileChange | None:
        """The path's present state, saved, as a step that changes nothing."""
        try:
            state = self._tracks.save(path, files.status_of(path))
        except NotSaved as why:
            self._tracks.omit(path, why.reason)
            return None
        return FileChange(path=path, before=state, after=state)

    def _holds_old(self, folder: str) -> bool:
        tracks = (self._tracks.by_path.get(folder + name) for name in self._names_in(folder))
        return any(track is None or track.before != ABSENT for track in tracks)

    def _names_in(self, top: str, name: str = "") -> Iterator[str]:
        """The suffixes that give `top` and all that it holds, except dependency folders."""
        yield name
        if files.is_folder(files.status_of(top + name)):
            for entry in list(files.entries_of(top + name)):
                with suppress(OSError):
                    if self._scope.generated(entry.path) == self._scope.generated(top):
                        yield from self._names_in(top, f"{name}/{entry.name}")


def _may_replace_folder(status: os.stat_result, folder: str) -> bool:
    return files.is_folder(status) and not any(files.entries_of(folder))


def _is_small(status: os.stat_result) -> bool:
    is_copied = not (files.is_folder(status) or files.is_special(status))
    return is_copied and status.st_size <= MAX_JOURNALED_BYTES and status.st_nlink == 1


def _steps(move: _Move) -> tuple[Step, ...]:
    copies = (one for one in move.copies if not one.before.is_uncopied)
    return (*move.replaced, *copies, move.rename)
