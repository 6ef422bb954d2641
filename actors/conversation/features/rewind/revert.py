"""Taking back what one turn did to files, and keeping what was done to them later.

The turn's steps are summed up as for an undo, given the names that their files have now, and merged
with what those files hold. The result is planned and made like any other move.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio

from reprise.actors.conversation.features.rewind import disk
from reprise.actors.conversation.features.rewind.build_output import leave_rebuilt
from reprise.actors.conversation.features.rewind.plan import CHANGED_OUTSIDE, NO_COPY
from reprise.actors.conversation.features.rewind.preview_text import Effect, name_list, name_of
from reprise.actors.conversation.features.rewind.restorer import RevertedTurn, read_blobs
from reprise.actors.conversation.features.rewind.steps import (
    MoveSteps,
    PathSteps,
    Renames,
    steps_of,
)
from reprise.actors.conversation.services import Services
from reprise.actors.protocol.blame import ReadTurnChanges
from reprise.actors.protocol.files import ABSENT, FileChange, FileChanges, FileState, Rename
from reprise.actors.protocol.renames import MAX_COMPARED_PAIRS, with_renames
from reprise.actors.protocol.rewind import FileLine, Move, ReadTree
from reprise.actors.runtime.errors import Refused
from reprise.actors.text.safe_text import one_line
from reprise.actors.tools.file_tree import walk
from reprise.actors.tools.merge import Conflict, merge
from reprise.actors.tools.states import file_snapshot, read_state

Change = tuple[FileState, FileState]

_GIT_STAYS = "only files are reverted: that turn's commits, branches, stashes and staging stay"


@dataclass
class Reversal:
    """What a revert would do, before it is planned."""

    turn: RevertedTurn
    steps: MoveSteps = field(default_factory=MoveSteps)
    blobs: dict[str, bytes] = field(default_factory=dict)  # those that the store may lack
    conflicts: list[Effect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # caveats that do not make it partial


class _Unmergeable(Exception):
    """The text completes a sentence that begins with the file's name."""


async def reversal_of(services: Services, move: Move) -> Reversal:
    """Raises `Refused` if the turn is not on this branch, or there is nothing to take back."""
    session, here = services.session, services.journal.tip or ""
    turns = (await services.call_store(ReadTree(session=session))).turns()
    at = next((at for at, turn in enumerate(turns) if turn.id == move.entry), None)
    if at is None:
        raise Refused("missing", "only a turn of the current branch can be reverted")
    changes = await services.call_store(ReadTurnChanges(prompt=move.entry, tip=here))
    own, later = changes.own, changes.others
    for entry in reversed(later):
        if entry.reverts == move.entry:
            raise Refused("invalid", f"turn {at + 1} has been reverted already")
        if entry.by == "restore" and not entry.reverts:
            break  # files were rewound, perhaps to before a revert

    def read(key: str) -> bytes | None:
        return trio.from_thread.run(read_blobs, services, [key]).get(key)

    turn = RevertedTurn(entry=move.entry, number=at + 1, prompt=one_line(turns[at].text, 160))
    merger = _Merger(str(services.folder), read, Reversal(turn))
    found = await trio.to_thread.run_sync(merger.run, own, later, turns[at].at, move.uncertain)
    steps = found.steps
    if not (steps.paths or steps.renames.sources or steps.skipped or found.conflicts):
        why = "changed no file"
        if any(entry.changes for entry in own):
            why = "has no change left in the files"
        elif steps.omissions:
            names = name_list(name_of(str(services.folder), path) for path in steps.omissions)
            why = f"changed only what was not saved: {names}"
        raise Refused("invalid", "; ".join((f"turn {at + 1} {why}", *steps.caveats, *found.notes)))
    return found


class _Merger:
    """Fills in a `Reversal`. It blocks, and writes nothing."""

    def __init__(self, root: str, read: Callable[[str], bytes | None], result: Reversal) -> None:
        self._root, self._read, self._result = root, read, result

    def run(
        self,
        own: Sequence[FileChanges],
        later: Sequence[FileChanges],
        began: float,
        uncertain: bool,
    ) -> Reversal:
        map_step = disk.step_mapper(self._root)
        undo = steps_of(self._with_renames(own)[::-1], (), map_step, uncertain=uncertain)
        later = self._with_renames(later)
        journaled = steps_of((), later, map_step, uncertain=True)
        later.append(self._renames_by_others(undo, journaled, began))
        since = steps_of((), later, map_step, uncertain=True).renames
        steps = self._result.steps = replace(_relocated(undo, since), edited_between=set())
        if not uncertain:
            leave_rebuilt(self._root, steps)
        steps.paths = list(filter(self._merge, steps.paths))
        for start in sorted(undo.renames.destinations.keys() & since.destinations.keys()):
            name = name_of(self._root, since.destinations[start])
            steps.caveats.append(f"{name} keeps the name that it was given later")
        if any(step.before != step.after for e in own for git in e.git for step in git.steps):
            self._result.notes.append(_GIT_STAYS)
        return self._result

    def _with_renames(self, entries: Sequence[FileChanges]) -> list[FileChanges]:
        return [
            entry.model_copy(update={"changes": tuple(with_renames(entry.changes, self._read))})
            for entry in entries
        ]

    def _renames_by_others(self, undo: MoveSteps, since: MoveSteps, began: float) -> FileChanges:
        """Pair the turn's files that are gone with files that changed, or got their names, after it
        `began`, and that no turn made."""
        last = {since.renames.end_of(one.start): one.steps[0][0] for one in undo.paths if one.start}
        made = (one.path for one in since.paths if one.steps[0][0] == ABSENT)
        known = {*last, *made, *(one.path for one in undo.paths)}
        last |= {one.path: one.wanted for one in since.paths if one.path in last}
        steps = [
            FileChange(path=path, before=state, after=ABSENT)
            for path, state in last.items()
            if state.blob and not os.path.lexists(path)
        ]
        folder, contents = Path(self._root), dict[str, bytes | None]()
        for _, entry in walk(folder, folder, trio.from_thread.check_cancelled, []) if steps else ():
            with suppress(OSError):
                if entry.path not in known and entry.stat(follow_symlinks=False).st_ctime >= began:
                    found = read_state(Path(entry.path))
                    steps.append(FileChange(path=entry.path, before=ABSENT, after=found.state))
                    if len(contents) < MAX_COMPARED_PAIRS:
                        contents[found.state.blob or ""] = found.data
        paired = with_renames(steps, lambda key: contents.get(key) or self._read(key))
        renames = tuple(step for step in paired if isinstance(step, Rename))
        return FileChanges(workspace=self._root, call="", changes=renames, by="command")

    def _merge(self, history: PathSteps) -> bool:
        """Make the history lead from what is there now. Returns whether it can be planned."""
        if any(state.kind == "file" and not state.blob for step in history.steps for state in step):
            return True  # no copy was kept, which the plan says
        try:
            present = read_state(Path(history.start)) if history.start else None
        except OSError:
            return True
        wanted = now = present.state if present else ABSENT
        if present and now.blob:
            self._result.blobs[now.blob] = present.data or b""
        elif now.kind == "file":
            return True
        try:
            if history.changed_at and all(now not in step for step in history.steps):
                raise _Unmergeable(CHANGED_OUTSIDE)
            for base, earlier in _runs(history.steps):
                wanted = self._merged(base, wanted, earlier)
        except _Unmergeable as why:
            name = name_of(self._root, history.start or history.path)
            line = FileLine(name=name, action="leave", trouble="blocked", why=str(why))
            self._result.conflicts.append(Effect(line))
            return False
        if (now, wanted) != (history.steps[0][0], history.wanted):
            history.links = ("", "")
        history.steps, history.undo_count = [(now, wanted)], 1
        return now != wanted

    def _merged(self, base: FileState, now: FileState, earlier: FileState) -> FileState:
        """`now`, less the change that led from `earlier` to `base`."""
        if now in (base, earlier) or base.kind == now.kind == "folder" != earlier.kind:
            return earlier
        if now.kind == earlier.kind == "folder" != base.kind:
            return now
        if ABSENT in (base, earlier):
            did, since = ("created", "changed") if earlier == ABSENT else ("removed", "come back")
            raise _Unmergeable(f"conflicts: that turn {did} it, and it has {since} since")
        if now.kind != base.kind:
            what = "gone" if now == ABSENT else f"now a {now.kind}"
            raise _Unmergeable(f"conflicts: it is {what}")
        if base.kind != earlier.kind or now.kind == "link":
            raise _Unmergeable("conflicts: it has changed since")
        mode = now.mode if base.mode == earlier.mode else earlier.mode
        if now.mode not in (base.mode, mode):
            raise _Unmergeable(f"conflicts: its mode is now {now.mode:03o}")
        if base.blob == earlier.blob:
            return now.model_copy(update={"mode": mode})
        try:
            data = merge(*(self._bytes(state.blob or "") for state in (base, now, earlier)))
        except Conflict as conflict:
            raise _Unmergeable(_described(conflict)) from None
        state = file_snapshot(data, mode).state
        self._result.blobs[state.blob or ""] = data
        return state

    def _bytes(self, key: str) -> bytes:
        data = self._result.blobs[key] if key in self._result.blobs else self._read(key)
        if data is None:
            raise _Unmergeable(NO_COPY)
        return data


def _relocated(undo: MoveSteps, since: Renames) -> MoveSteps:
    """The undo's steps under the names that later renames have led to. A later name stays."""
    sources: dict[str, str] = {}

    def place(path: str) -> str:
        if path == "/" or not since.sources:
            return path
        if moved := since.destinations.get(undo.renames.start_of(path) or ""):
            return Renames(sources).end_of(moved)
        return os.path.join(place(os.path.dirname(path)), os.path.basename(path))

    for path, start in sorted(undo.renames.sources.items()):
        if start not in since.destinations:
            sources[place(path)] = since.end_of(start)
    renames, paths = Renames(sources), []
    for history in undo.paths:
        if history.wanted == ABSENT:
            path = since.end_of(history.path)
            paths.append(replace(history, path=path, start=path))
        else:
            path = place(history.path)
            paths.append(replace(history, path=path, start=renames.start_of(path)))
    return replace(undo, paths=sorted(paths, key=lambda one: one.path), renames=renames)


def _runs(steps: Sequence[Change]) -> list[Change]:
    """The net changes, which are several if someone else changed the file during the turn."""
    runs: list[Change] = []
    for before, after in steps:
        runs.append((runs.pop()[0] if runs and runs[-1][1] == before else before, after))
    return [(before, after) for before, after in runs if before != after]


def _described(conflict: Conflict) -> str:
    if not conflict.lines:
        return "conflicts: it is a binary file, and has changed since"
    ranges = [f"{first}-{last}" if first < last else str(first) for first, last in conflict.lines]
    noun = "line" if len(ranges) == 1 and "-" not in ranges[0] else "lines"
    return f"conflicts with later changes at {noun} {name_list(ranges)}"
