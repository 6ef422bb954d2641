"""Turning the events that `watch` spooled into the journal's steps."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from filecmp import cmp
from pathlib import Path
from typing import Any, NamedTuple

from reprise.actors.protocol.git import GitChanges, GitStep, Kind
from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.git_undo import layout, wording
from reprise.actors.tools.git_undo.repository import Repository, encode, encoded, open_repository
from reprise.actors.tools.git_undo.watch import EVENTS

UPSTREAM = re.compile(r"branch\..+\.(remote|merge)")
# An operation that someone starts after the turn must stop the undo.
_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class _Event(NamedTuple):
    kind: str
    name: str
    before: Any
    after: str | None


def collect(
    workspace: str, spool: str, environment: Mapping[str, str], parent_workspace: str = ""
) -> tuple[GitChanges, ...]:
    """What the spooled events did to each repository. It blocks. An isolated subagent's events
    can be taken back only in its parent's workspace."""
    by_folder: dict[str, list[_Event]] = {}
    for line in layout.read(f"{spool}/{EVENTS}").split("\n")[:-1]:  # a kill may cut the last short
        folder, *event = json.loads(line)
        by_folder.setdefault(folder, []).append(_Event(*event))
    undone_in = parent_workspace or workspace
    found = (_changes(workspace, undone_in, spool, environment, *one) for one in by_folder.items())
    return tuple(one for one in found if one.steps or one.gaps or one.pushed_to)


def _changes(
    workspace: str,
    undone_in: str,
    spool: str,
    environment: Mapping[str, str],
    folder: str,
    events: list[_Event],
) -> GitChanges:
    relative = os.path.relpath(folder, workspace)
    name = encode(relative)
    try:
        if not os.path.isfile(f"{folder}/HEAD"):
            if any(event.kind == "repository" for event in events):
                return GitChanges(folder=name)
            raise Refused("missing", "it was removed")
        if _is_untouched(folder, spool, events):
            return GitChanges(folder=name)
        with open_repository(folder, environment) as repository:
            changes = _Recording(repository, spool, events).changes(name)
        if not changes.steps or layout.belongs_to(undone_in, folder):
            return changes
        gap = f"what git did in {layout.work_tree(folder)} stays, since it is outside the workspace"
    except (Refused, OSError) as error:
        gap = f"what git did in {relative} cannot be taken back: {error}"
    return GitChanges(folder=name, gaps=(wording.shown(gap),))


def _is_untouched(folder: str, spool: str, events: Sequence[_Event]) -> bool:
    """Most commands that cannot be traced leave git alone, and it takes no process to see that."""

    def is_same(event: _Event) -> bool:
        match event.kind:
            case "snapshot":
                names = {one.name for one in events if one.kind == "file"}
                is_same_files = names == {*layout.state_files(folder)}
                return is_same_files and event.before == layout.read_refs(folder)
            case "index":
                return os.path.exists(f"{folder}/index") == bool(event.before) and (
                    not event.before or cmp(f"{spool}/{event.before}", f"{folder}/index")
                )
            case "tables":
                listing = "reftable/tables.list"
                return cmp(f"{spool}/{event.before}/{listing}", f"{event.name}/{listing}", False)
            case "settings":
                return bool(event.before == layout.read(f"{layout.common_folder(folder)}/config"))
            case "file":
                return bool(event.before == layout.read_file(f"{folder}/{event.name}"))
        return False

    return all(event.after is None and is_same(event) for event in events)


class _Recording:
    """Works out the steps of one repository from its events."""

    def __init__(self, repository: Repository, spool: str, events: Sequence[_Event]) -> None:
        self._repository = repository
        self._spool = spool
        self._events = events
        self._refs = repository.refs()
        self._has_reftable = layout.has_reftable(repository.folder)
        self._remotes: dict[str, str] | None = None  # as they were when a local ref first moved
        self._staged = {""}  # the kept indexes that are more than a refresh
        self._gaps = [event.name for event in self._of("gap")]

    def changes(self, name: str) -> GitChanges:
        entries = list(self._index_steps())
        steps = [*self._ref_steps(), *entries, *self._file_steps(), *self._settings()]
        if self._of("repository"):
            head = self._refs["HEAD"]  # a new repository has no earlier one to go back to
            steps = [
                GitStep("repository", "", "", os.urandom(8).hex()),
                *(step for step in steps if step.name != "HEAD" or step.kind != "ref"),
                GitStep("ref", "HEAD", head, head),
            ]
        pushes = self._pushes(steps)
        self._gaps += sorted({f"the push to {wording.short(one.name)} stays" for one in pushes})
        steps = [step for step in steps if step not in pushes]
        if all(step.before == step.after for step in steps):
            steps = []
        published = {**(self._remotes or {}), **{one.name: one.before for one in pushes[::-1]}}
        fetched = [step.after for step in steps if step.name.startswith(layout.REMOTES)]
        return GitChanges(
            folder=name,
            steps=encoded(_joined(steps)),
            unpushed=self._repository.unpushed(steps, self._refs, [*published.values(), *fetched]),
            pushed_to=next((wording.shown(event.name) for event in self._of("push")), ""),
            gaps=tuple(map(wording.shown, self._gaps)),
        )

    def _of(self, kind: str) -> list[_Event]:
        return [event for event in self._events if event.kind == kind]

    def _ref_steps(self) -> Iterator[GitStep]:
        for kind, name, before, after in self._events:
            if kind == "ref":
                yield GitStep("ref", name, before, after or "")
            elif kind == "position" and after in self._staged:
                yield GitStep("ref", name, before, before)
            elif kind == "remotes":
                self._remotes = self._remotes or before
            elif kind == "tables":
                yield from self._moves(self._tables(before, name), self._tables(after, name))
            elif kind == "snapshot" and (self._of("repository") or not self._has_reftable):
                yield from self._moves(before, self._refs)
        if self._has_reftable or self._of("snapshot"):  # the watch could not note where HEAD stood
            for name in {"HEAD", layout.branch_of(self._refs["HEAD"])}:
                value = self._refs.get(name, "")
                yield GitStep("ref", name, value, value)

    def _moves(self, before: dict[str, str], after: dict[str, str]) -> Iterator[GitStep]:
        steps = list(_differences("ref", before, after))
        if self._remotes is None and any(not one.name.startswith(layout.REMOTES) for one in steps):
            self._remotes = {key: before[key] for key in before if key.startswith(layout.REMOTES)}
        yield from steps

    def _tables(self, kept: str | None, home: str) -> dict[str, str]:
        """The refs in a copy of the reftable that is in `home`, or in that table itself."""
        repository, common = self._repository, layout.common_folder(self._repository.folder)
        folder = f"{self._spool}/{kept}" if kept else home
        if kept:
            os.makedirs(f"{folder}/refs", exist_ok=True)
            Path(folder, "HEAD").write_text("ref: refs/heads/.invalid\n")
            shutil.copyfile(f"{common}/config", f"{folder}/config")
        refs = repository.refs(GIT_DIR=folder, GIT_OBJECT_DIRECTORY=f"{common}/objects")
        is_ours = home == repository.folder  # or else its HEAD is another worktree's
        return {name: refs[name] for name in refs if is_ours or name.startswith("refs/")}

    def _index_steps(self) -> Iterator[GitStep]:
        spans: list[list[str]] = []  # each ends where someone else wrote the index
        for _, _, before, after in self._of("index"):
            last = f"{self._repository.folder}/index" if after is None else f"{self._spool}/{after}"
            first = f"{self._spool}/{before or 'none'}"
            if spans and spans[-1][-1] == first:
                spans[-1].append(last)
            else:
                spans.append([first, last])
        for span in spans:
            ends = map(self._repository.index, (span[0], span[-1]))
            if steps := list(_differences("index", *ends)):
                self._staged.update(map(os.path.basename, span[1:]))
                yield from steps

    def _file_steps(self) -> Iterator[GitStep]:
        repository = self._repository
        new = layout.state_files(repository.folder) if self._of("snapshot") else ()
        before = dict.fromkeys(new, "") | {one.name: one.before for one in self._of("file")[::-1]}
        after = repository.files([*before, *_OPERATIONS])
        names = [name for name in after if before.get(name) != after[name] or name in _OPERATIONS]
        old = repository.hash_files({name: before.get(name, after[name]) for name in names}, "-w")
        now = repository.hash_files({name: after[name] for name in names}, "-w")
        for name in names:
            yield GitStep("file", name, old.get(name, ""), now.get(name, ""))

    def _settings(self) -> Iterator[GitStep]:
        if not (events := self._of("settings")) or self._of("repository"):
            return
        before, after = map(self._repository.settings, (events[0].before, events[-1].after))
        others = []
        for step in _differences("setting", before, after):
            if UPSTREAM.fullmatch(step.name) and "@" not in step.before + step.after:
                yield step
            else:  # it may hold a password, or name a program
                others.append(re.sub(r"//.*@", "//", step.name))
        if others:
            self._gaps.append(f"changes to git's settings stay: {', '.join(others[:8])}")

    def _pushes(self, steps: Sequence[GitStep]) -> list[GitStep]:
        """The steps in which a remote-tracking ref followed a push, and not a fetch."""
        moved = [one for one in steps if one.kind == "ref" and one.name.startswith(layout.REMOTES)]
        if not moved:
            return []
        log = self._repository.run("log", "-g", "--remotes", "--format=%gD %H %gs", may_fail=True)
        pushed = re.findall(r"^(?:refs/remotes/)?(\S+)@\S+ (\w+) update by push$", log, re.M)
        return [one for one in moved if (wording.short(one.name), one.after) in pushed]


def _differences(
    kind: Kind, before: Mapping[str, str], after: Mapping[str, str]
) -> Iterator[GitStep]:
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        yield GitStep(kind, name, before.get(name, ""), after.get(name, ""))


def _joined(steps: Sequence[GitStep]) -> list[GitStep]:
    """Make one step of those that follow on from each other."""
    joined: list[GitStep] = []
    last: dict[tuple[str, str], int] = {}
    for step in steps:
        at = last.get(step[:2])
        if at is not None and joined[at].after == step.before:
            joined[at] = joined[at]._replace(after=step.after)
        else:
            last[step[:2]] = len(joined)
            joined.append(step)
    return joined
