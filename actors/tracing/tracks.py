"""The workspace's paths that a command has touched, each from its old state to its newest.

A path's new state is taken as soon as the call has returned and the file is closed, not when the
command ends. So a later save by someone else is not counted as the command's.
"""

import errno
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from reprise.actors.protocol.content import blob_key
from reprise.actors.protocol.files import (
    ABSENT,
    MAX_JOURNALED_BYTES,
    FileChange,
    FileState,
    Omission,
    OmissionReason,
)
from reprise.actors.runtime.files import is_within
from reprise.actors.tracing import files
from reprise.actors.tracing.calls import Call
from reprise.actors.tracing.files import Stamp
from reprise.actors.tracing.scope import Scope
from reprise.actors.tracing.spool import Record, SpoolWriter

# A file that is rewritten again and again, like a log, is copied only at the end.
_COPIES_PER_PATH = 3
_COPIED_AT_ONCE_BYTES = 2 << 20
_LIKELY_COPIES = 20


class NotSaved(Exception):
    def __init__(self, reason: OmissionReason) -> None:
        self.reason = reason


@dataclass(eq=False)
class Track:
    """One step of the journal, in the making."""

    number: int
    path: str
    before: FileState
    first_stamp: Stamp
    stamp: Stamp  # as the command last left it, or found it
    before_link: str = ""
    after_link: str = ""
    calls: dict[int, Call] = field(default_factory=dict)  # those that may not have returned
    after: FileState = ABSENT
    copies: int = 0
    is_unread: bool = False
    by_git: bool = False


class Tracks:
    """Keeps the spool up to date about each path, so that a crash at any point loses nothing."""

    def __init__(self, spool: SpoolWriter, scope: Scope) -> None:
        self.by_path: dict[str, Track] = {}
        self.open: dict[str, Track] = {}  # those that may still be changing, oldest first
        self._spool = spool
        self._scope = scope
        self._omitted: set[str] = set()
        self._by_size: dict[int, list[Track]] = {}
        self._by_size_and_name: dict[tuple[int, str], list[Track]] = {}

    def touch(
        self, path: str, call: Call | None, link: str = "", *, by_git: bool = False
    ) -> Track | None:
        """Save what is at the path, unless that is the command's own work. None if it cannot be."""
        if (track := self.by_path.get(path)) and track.by_git != by_git:
            self.close([path])  # what git brought in is a step of its own, for blame
        if path in self._omitted:
            return None
        status, track = files.status_of(path), self.by_path.get(path)
        stamp = files.stamp_of(status)
        if track is None or (path not in self.open and stamp != track.stamp):
            try:
                before = self.save(path, status)
            except NotSaved as why:
                self.omit(path, why.reason)
                return None
            track = Track(self._spool.next_number(), path, before, stamp, stamp, link, link)
            self.by_path[path], track.by_git = track, by_git
        if self.open.pop(path, None) is None:
            self._write(track, track.before, is_open=True)
        self.open[path], track.stamp = track, stamp
        if call is not None:
            track.calls[call.thread] = call
        return track

    def save(self, path: str, status: os.stat_result | None) -> FileState:
        """Copy what is at the path to the spool. Raises `NotSaved`."""
        size = status.st_size if status and not files.is_folder(status) else 0
        if size > MAX_JOURNALED_BYTES:
            if self._scope.rules.is_ignored(path):
                raise NotSaved("over_budget")
        elif status and not self._scope.spend(path, size):
            raise NotSaved("over_budget")
        try:
            state, data = files.read(path, status)
            if state.blob:
                self._spool.keep(state.blob, data)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise NotSaved("unreadable") from None
            self._spool.gap("some old versions were not saved, because the disk was too full")
            raise NotSaved("over_budget") from None
        return state

    def omit(self, path: str, reason: OmissionReason) -> None:
        if path not in self._omitted:
            self._omitted.add(path)
            omission, void_if = Omission(path=path, reason=reason), (path, files.stamp_at(path))
            number = self._spool.next_number()
            self._spool.add(Record(number=number, omission=omission, void_if=void_if))

    def settle(self, thread: int = 0, newest: int | None = None) -> None:
        """Take the new state of what has stopped changing. `thread` has begun another call."""
        for track in list(islice(reversed(self.open.values()), newest)):
            track.calls.pop(thread, None)
            if self._has_stopped(track):
                self._take(track, at_end=False)

    def close(self, paths: Iterable[str]) -> list[Track]:
        """End these paths' steps. Returns those that are still open for writing, to `resume`."""
        still_open = []
        for track in [self.by_path.pop(path) for path in list(paths)]:
            if track.path in self.open:
                still_open += [] if self._has_stopped(track) else [track]
                self._take(track, at_end=True)
            elif track.is_unread and files.stamp_at(track.path) == track.stamp:
                self._take(track, at_end=True)
        return [track for track in still_open if track.path not in self._omitted]

    def resume(self, closed: Track, path: str) -> None:
        """Begin a step where a closed one ended, since the file may have been written already."""
        number, stamp = self._spool.next_number(), closed.stamp
        track = self.by_path[path] = self.open[path] = Track(
            number, path, closed.after, stamp, stamp
        )
        self._write(track, track.before, is_open=True)

    def copy_of(self, original: str, size: int) -> Track | None:
        """A file that the command wrote with the same bytes, for choice one of the same name."""
        folders = {*original.split("/")}
        namesakes = self._by_size_and_name.get((size, os.path.basename(original)), [])
        namesakes.sort(key=lambda one: len({*one.path.split("/")} & folders))
        others = self._by_size.get(size, [])[-_LIKELY_COPIES:] if size else []
        for track in reversed([*others, *namesakes]):
            if self.by_path.get(track.path) is track and files.are_copies(original, track.path):
                return track
        return None

    def forget_made_in(self, folder: str) -> None:
        for path, track in list(self.by_path.items()):
            if track.before == ABSENT and is_within(path, folder):
                del self.by_path[path]
                self.open.pop(path, None)
                self._spool.add(Record(number=track.number))

    def vacate(self, track: Track) -> None:
        """Make a closed step end with nothing at its path, for a rename that brings the file."""
        self._write(track, ABSENT)

    def _has_stopped(self, track: Track) -> bool:
        stamp = files.stamp_at(track.path)
        # A new file is there a moment before its maker has it open, and is empty then.
        has_acted = len(track.calls) == 1 and stamp != track.stamp and (not stamp or stamp[2] > 0)
        if not (has_acted or all(call.has_returned() for call in track.calls.values())):
            return False
        track.calls.clear()
        return not (stamp and stat.S_ISREG(stamp[1]) and files.is_being_written(track.path))

    def _take(self, track: Track, *, at_end: bool) -> None:
        path = track.path
        self.open.pop(path, None)
        try:
            status = files.status_of(path)
            track.stamp, track.is_unread = files.stamp_of(status), False
            if track.stamp == track.first_stamp and not track.before.blob:
                self._spool.add(Record(number=track.number))  # no step, after all
                return
            if status and not files.is_folder(status) and track.stamp != track.first_stamp:
                self._by_size.setdefault(status.st_size, []).append(track)
                key = (status.st_size, os.path.basename(path))
                self._by_size_and_name.setdefault(key, []).append(track)
            if status is None or status.st_nlink == 1:
                track.after_link = ""
            track.copies += 1
            is_cheap = track.copies <= _COPIES_PER_PATH and (
                status is None or status.st_size <= _COPIED_AT_ONCE_BYTES
            )
            if at_end or is_cheap or not files.is_file(status):
                self._write(track, self.save(path, status))
            else:
                self._leave_unread(track)
        except (NotSaved, OSError) as why:
            self._omitted.add(path)
            self.by_path.pop(path, None)
            reason = why.reason if isinstance(why, NotSaved) else "unreadable"
            omission = Omission(path=path, reason=reason)
            if track.before.blob:  # the old version is saved, and should not be thrown away
                self._leave_unread(track)
            else:
                self._spool.add(Record(number=track.number, omission=omission))

    def _leave_unread(self, track: Track) -> None:
        """No blob has this key, so undo refuses if the file is overwritten before it is read."""
        track.is_unread = True
        unread = FileState(kind="file", blob=blob_key(repr(track.stamp).encode()))
        self._write(track, unread, unread=track.stamp)

    def _write(
        self, track: Track, after: FileState, *, is_open: bool = False, unread: Stamp | None = None
    ) -> None:
        track.after = after
        change = FileChange(
            path=track.path,
            before=track.before,
            after=after,
            before_link=track.before_link,
            after_link=track.after_link if after.kind == "file" else "",
            by_git=track.by_git,
        )
        steps = (change,) if is_open else files.as_steps(change)
        if steps:
            record = Record(number=track.number, steps=steps, is_open=is_open, unread=unread)
        else:
            record = Record(number=track.number, rewritten=track.path)
        self._spool.add(record)
