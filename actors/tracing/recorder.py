"""Recording one call's changes in its spool. The listener tells it of each paused system call."""

import os
import time
from collections.abc import Iterable

from reprise.actors.protocol.files import ABSENT
from reprise.actors.protocol.tracing import SpoolSpec
from reprise.actors.runtime.generated import MARKERS
from reprise.actors.tools.git_undo.watch import GitWatch, is_checkout
from reprise.actors.tracing import files, privileges
from reprise.actors.tracing.calls import Call
from reprise.actors.tracing.links import HardLinks
from reprise.actors.tracing.moves import Moves
from reprise.actors.tracing.outside import UnsavedPaths
from reprise.actors.tracing.scope import Scope
from reprise.actors.tracing.spool import Record, SpoolWriter
from reprise.actors.tracing.tracks import Track, Tracks

_NEWEST = 6  # the open files that are looked at before each call
_SETTLE_ALL_EVERY_S = 0.1


class Recorder:
    """Saves what a system call is about to change, and later what it left. It judges by what is on
    the disk afterwards, so a call that fails leaves no step. Its methods block, briefly."""

    def __init__(self, spec: SpoolSpec, git: GitWatch) -> None:
        self.spool = SpoolWriter(spec)
        self._git = git
        self._scope = Scope(spec)
        self._tracks = Tracks(self.spool, self._scope)
        self._unsaved = UnsavedPaths(self.spool, self._scope)
        self._moves = Moves(self.spool, self._scope, self._tracks, self._unsaved)
        self._links = HardLinks(self._scope)
        self._checkouts: dict[int, bool] = {}  # by thread, until it runs another program
        self._settled_at = time.monotonic()

    def inherit(self, still_open: Iterable[Track | str]) -> None:
        """Follow the files that were opened for writing in the last spool, or during a pause."""
        for one in still_open:
            if isinstance(one, Track):
                self._tracks.resume(one, one.path)
            elif self._scope.is_saved(one):
                self._tracks.touch(one, None)

    @property
    def is_waiting(self) -> bool:
        """Whether `settle` should be called again soon."""
        return bool(self._tracks.open or self._moves.waiting)

    def settle(self, thread: int = 0) -> None:
        """Note what earlier calls have done. `thread` is paused in a new one."""
        is_due = not thread or time.monotonic() - self._settled_at > _SETTLE_ALL_EVERY_S
        self._moves.settle(thread)
        self._tracks.settle(thread, None if is_due else _NEWEST)
        if is_due:
            self._settled_at = time.monotonic()

    def before(self, call: Call) -> None:
        """Raises `OSError` where the call itself will, as below a folder that is closed."""
        if call.operation == "run":
            self._checkouts.pop(call.thread, None)
            self._note_program(call.path)
        elif self._is_gits(call):
            self.spool.create()
        elif call.operation == "rename" and call.source and call.path:
            self._moves.rename(call)
        elif call.path:
            self._before_change(call)

    def finish(self) -> list[Track]:
        """Complete the spool. Returns the files that are still open for writing."""
        try:
            self._moves.finish()
            return self._tracks.close(self._tracks.by_path)
        finally:
            if spent := self._scope.ignored_bytes:
                self.spool.add(Record(number=self.spool.next_number(), ignored_bytes=spent))
            if os.path.isdir(self.spool.spec.git_folder):
                self.spool.create()
            self.spool.close()

    def _is_gits(self, call: Call) -> bool:
        """A repository in a dependency folder is left alone, like the rest of that folder."""
        tree, is_in_git, _ = f"{call.path}/".partition("/.git/")
        if is_in_git and self._scope.is_inside(tree) and self._scope.generated(tree):
            return False
        return self._git.claims(call.thread, call.operation, call.path, call.source)

    def _before_change(self, call: Call) -> None:
        path, operation = call.path, call.operation
        if operation == "retime":  # no change to undo, but the new stamp is the command's own
            if path in self._tracks.by_path:
                self._tracks.touch(path, call)
            return
        status = files.status_of(path)
        is_bound_to_fail = operation in (("create", "link") if status else ("remove", "chmod"))
        if is_bound_to_fail or (operation == "write" and files.is_special(status)):
            return
        if status and operation == "remove" and self._moves.removal(call, status):
            return
        if not self._scope.is_saved(path):
            if os.path.basename(path) in MARKERS and (folder := self._scope.generated(path)):
                if (track := self._tracks.by_path.get(folder)) and track.before == ABSENT:
                    self._unsaved.note_made(folder)
                self._tracks.forget_made_in(folder)  # or undo would remove a part of it
            self._unsaved.touch(path, removes=operation == "remove")
        elif files.is_special(status):
            self._tracks.omit(path, "special")
        elif status and files.is_file(status) and status.st_nlink > 1:
            self._touch_linked(call, status)
        else:
            if call.thread not in self._checkouts:
                self._checkouts[call.thread] = is_checkout(call.thread)
            track = self._tracks.touch(path, call, by_git=self._checkouts[call.thread])
            if track and (source := files.status_of(call.source)):  # it is being linked
                self._links.note(source.st_ino, call.source, path)
                track.after_link = call.source

    def _touch_linked(self, call: Call, status: os.stat_result) -> None:
        """A write changes the file under all of its names, and a removal only under this one."""
        others = self._links.other_names(call.path, status)
        self._tracks.touch(call.path, call, others[0] if others else "")
        if call.operation != "remove":
            for other in filter(self._scope.is_saved, others):
                self._tracks.touch(other, call, call.path)
            if len(others) + 1 < status.st_nlink:
                name = _shown(os.path.relpath(call.path, self._scope.workspace))
                self.spool.gap(
                    f"{name} has hard links elsewhere, which changed with it and stay so"
                )

    def _note_program(self, path: str) -> None:
        if privileges.uses_daemon(path) and os.path.isfile(path):
            self.spool.gap(f"a script ran {os.path.basename(path)}, whose changes were not traced")


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
