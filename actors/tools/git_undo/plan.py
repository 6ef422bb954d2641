"""Deciding what a move does to repositories, and whether it may. Nothing here changes one."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from reprise.actors.protocol.git import GitChanges, GitStep
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import is_within, with_folders
from reprise.actors.tools.git_undo import layout, wording
from reprise.actors.tools.git_undo.repository import (
    Key,
    Repository,
    decode,
    decoded,
    encoded,
    is_local,
    lines,
    object_ids,
    open_repository,
)

HEAD: Key = ("ref", "HEAD")
OWN_LOCK = "reprise\n"  # what the index's lock holds while a move has it
_REPOSITORY: Key = ("repository", "")
_MOST_TROUBLES = 5
# Not a submodule's commit, nor a flagged entry, whose object the repository need not have.
_BLOB = re.compile(r"^(?!160000)\d+ (\w+)(?: \d 0)?$", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    """Where a move is made."""

    workspace: str
    shelf: str  # keeps the git folders of repositories whose creation was undone
    environment: Mapping[str, str]

    def folder_of(self, changes: GitChanges) -> str:
        return os.path.normpath(f"{self.workspace}/{decode(changes.folder)}")

    def shelved(self, name: str) -> str:
        return f"{self.shelf}/{os.path.basename(name)}"


@dataclass
class GitPlan:
    changes: list[GitChanges] = field(default_factory=list)  # of the repositories with no trouble
    lines: list[str] = field(default_factory=list)  # what will happen
    troubles: list[str] = field(default_factory=list)  # why a repository cannot follow
    caveats: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # the git folders that go to the shelf


def plan_git(
    place: Place,
    back: Sequence[GitChanges],
    forth: Sequence[GitChanges],
    unsaved: Collection[str] = (),
) -> GitPlan:
    """`back` is to be taken back, newest first, and then `forth` is to be made. `unsaved` are the
    files and folders that the move cannot bring back, for want of a copy. It blocks."""
    plan = GitPlan(caveats=[gap for one in back for gap in one.gaps])
    plan.caveats += (f"the push to {one.pushed_to} stays" for one in back if one.pushed_to)
    route = [one for one in (*(one.inverted() for one in back), *forth) if one.steps]
    folders = {place.folder_of(one): one.folder for one in route}
    for folder, name in sorted(folders.items()):
        chains: dict[Key, list[GitStep]] = {}
        for step in decoded(step for one in route if one.folder == name for step in one.steps):
            chains.setdefault((step.kind, step.name), []).append(step)
        undone = [one for one in back if one.folder == name]
        tree = layout.work_tree(folder)
        is_own = is_within(place.workspace, tree)
        where = "" if is_own else f"in {os.path.relpath(tree, place.workspace)}, "
        part = GitPlan()
        try:
            changes = GitChanges(folder=name)
            _plan_repository(part, place, changes, chains, undone, list(folders), unsaved)
        except (Refused, OSError) as error:
            part.troubles.append(str(error))
        plan.caveats += (wording.shown(where + text) for text in part.caveats)
        plan.troubles += (wording.shown(where + text) for text in part.troubles)
        if not part.troubles:
            plan.changes += part.changes
            plan.removed += part.removed
            plan.lines += (wording.shown(where + text) for text in part.lines)
    plan.caveats = list(dict.fromkeys(plan.caveats))
    return plan


def _plan_repository(
    plan: GitPlan,
    place: Place,
    changes: GitChanges,
    chains: dict[Key, list[GitStep]],
    undone: Sequence[GitChanges],
    moving: Sequence[str],
    unsaved: Collection[str],
) -> None:
    folder = source = place.folder_of(changes)
    exists, life = os.path.isfile(f"{folder}/HEAD"), chains.pop(_REPOSITORY, [])
    first, last = (life[0].before, life[-1].after) if life else ("", "")
    if life and not last and not (first and exists):
        return
    if last and not first:
        source = place.shelved(last)
        if os.path.lexists(folder) or not os.path.isdir(source):
            why = "there is another in its place" if exists else "it is no longer kept"
            raise Refused("missing", f"the repository cannot come back: {why}")
    elif first != last and last:
        raise Refused("invalid", "the other branch of the conversation made another repository")
    elif not exists or not layout.belongs_to(place.workspace, folder):
        plan.caveats.append(f"git does not follow, since {decode(changes.folder)} is not here now")
        return
    steps: list[GitStep] = []
    unpushed: dict[str, tuple[str, ...]] = {}
    is_linked = os.path.exists(f"{source}/commondir")
    if not (is_linked and last and not first):  # git cannot read such a folder on the shelf
        with open_repository(source, place.environment) as repository:
            planner = _Planner(repository, chains, is_removed=bool(first and not last))
            plan.troubles += planner.troubles(undone, moving)
            planner.keep_stashes_of(unsaved)
            plan.caveats += planner.caveats
            if not (is_linked and first != last):  # a linked worktree is shelved as it stands
                steps, unpushed = planner.steps, planner.unpushed()
            if first == last and not plan.troubles:
                plan.lines += wording.describe(repository, steps)
    if first != last:
        steps.append(GitStep("repository", "", first, last))
        plan.removed += [] if last else [folder]
        gone = "the new repository is removed; it is kept with the session, for redo"
        plan.lines.append("the repository comes back" if last else gone)
    if any(step.before != step.after for step in steps):
        plan.changes.append(
            GitChanges(folder=changes.folder, steps=encoded(steps), unpushed=unpushed)
        )


class _Planner:
    """Compares one repository with what the journal says of it."""

    def __init__(
        self, repository: Repository, chains: Mapping[Key, Sequence[GitStep]], *, is_removed: bool
    ) -> None:
        self.steps: list[GitStep] = []
        self.caveats: list[str] = []
        self._repository = repository
        self._now = now = repository.read(chains.keys())
        self._foreign: list[Key] = []  # what someone else has changed
        changed = {key for key, chain in chains.items() if _is_change(chain, now[key])}
        heads = [now[HEAD], chains[HEAD][-1].after] if HEAD in chains else []
        # The index and HEAD mean something only beside the commit that is checked out.
        position = {HEAD, *(("ref", layout.branch_of(head)) for head in heads)}
        is_placed = any(key in position or key[0] in ("index", "file") for key in changed)
        for key, chain in chains.items():
            if key not in changed and not (is_placed and (key in position or key[0] == "file")):
                continue
            is_whole = all(one.after == other.before for one, other in pairwise(chain))
            if now[key] == chain[-1].after or (is_whole and now[key] == chain[0].before):
                self.steps.append(GitStep(*key, now[key], chain[-1].after))
            elif key[0] == "ref" and key[1].startswith(layout.REMOTES):
                self.caveats.append(f"{wording.short(key[1])} has moved since, and stays")
            else:
                self._foreign.append(key)
        if is_removed:
            kept = (key for key in now if key[1].startswith((layout.BRANCHES, layout.STASH)))
            is_linked = layout.common_folder(repository.folder) != repository.folder
            self._foreign += (key for key in kept if key not in chains and not is_linked)
        self._moves = [step for step in self.steps if step.before != step.after]
        self._refs = {name: value for (kind, name), value in now.items() if kind == "ref"}
        self._remotes = [one for name, one in self._refs.items() if name.startswith(layout.REMOTES)]

    def troubles(self, undone: Sequence[GitChanges], moving: Sequence[str]) -> list[str]:
        repository = self._repository
        foreign = sorted(self._foreign, key=lambda key: key[0] != "ref")[:_MOST_TROUBLES]
        if foreign:
            return [wording.moved(repository, key, self._now[key]) for key in foreign]
        found = [*self._pushed(undone), *self._checked_out(moving)]
        lock = f"{repository.folder}/index.lock"
        if self._moves and os.path.lexists(lock) and layout.read(lock) != OWN_LOCK:
            found.append(f"another git command seems to be running: {lock} exists")
        if self._lacks_objects():
            found.append("git no longer has the commits or files to go to; `git gc` removes them")
        return found

    def keep_stashes_of(self, unsaved: Collection[str]) -> None:
        """A stash that holds one of these paths may hold its only copy, so it is not dropped."""
        for at, step in enumerate(self.steps):
            if unsaved and step[:2] == ("ref", layout.STASH):
                entries = step.after.splitlines()
                for entry in step.before.splitlines():
                    if entry not in entries and (name := self._first_held(entry, unsaved)):
                        entries.append(entry)
                        self.caveats.append(f"a stash stays, since it has the only copy of {name}")
                self.steps[at] = step._replace(after="\n".join(entries))

    def _first_held(self, stash_entry: str, paths: Collection[str]) -> str:
        commit, run = stash_entry.partition(" ")[0], self._repository.run
        flags, tree = ("-r", "-z", "--name-only"), layout.work_tree(self._repository.folder)
        tracked = run("diff-tree", *flags, "--diff-filter=d", f"{commit}^", commit)
        untracked = run("ls-tree", *flags, "--full-tree", f"{commit}^3", may_fail=True)
        names = filter(None, (tracked + untracked).split("\0"))
        held = (one for one in names if any(up in paths for up in with_folders(f"{tree}/{one}")))
        return next(held, "")

    def unpushed(self) -> dict[str, tuple[str, ...]]:
        fetched = [step.after for step in self._moves if step.name.startswith(layout.REMOTES)]
        return self._repository.unpushed(self._moves, self._refs, [*self._remotes, *fetched])

    def _pushed(self, undone: Sequence[GitChanges]) -> Iterator[str]:
        repository, pushed_to = self._repository, ""
        wanted = {step.name: step.after for step in self._moves if step.kind == "ref"}
        for changes in undone:  # newest first, so a push is seen before the commits that it sent
            pushed_to = changes.pushed_to or pushed_to
            for name, commits in changes.unpushed.items():
                if is_local(ref := decode(name)) and ref in wanted:
                    left = {*repository.commits(commits, [wanted[ref]])} & {*commits}
                    local = {*repository.commits(left, self._remotes)}
                    if sent := [one for one in commits if one in left and one not in local]:
                        yield wording.pushed(repository, sent[0])
                        return
                    if left and pushed_to:
                        yield f"{wording.short(ref)} may have been pushed to {pushed_to}"
                        return

    def _checked_out(self, moving: Sequence[str]) -> Iterator[str]:
        """Moving a branch under another worktree, or checking it out twice, would mislead git."""
        own = self._repository.folder
        common = layout.common_folder(own)
        if not os.path.isdir(f"{common}/worktrees"):
            return
        refs = [step for step in self._moves if step.kind == "ref"]
        used = {layout.branch_of(one.after) if one.name == "HEAD" else one.name for one in refs}
        linked = [f"{common}/worktrees/{name}" for name in os.listdir(f"{common}/worktrees")]
        for folder in sorted({common, *linked} - {own, *moving}):
            head = self._repository.run("symbolic-ref", "HEAD", may_fail=True, GIT_DIR=folder)
            if (branch := head.rstrip("\n")) in used:
                yield f"{wording.short(branch)} is checked out in {layout.work_tree(folder)}"

    def _lacks_objects(self) -> bool:
        tips, blobs = [], []
        for step in self._moves:
            if step.kind == "ref":
                tips += object_ids(line.partition(" ")[0] for line in step.after.split("\n"))
            elif step.kind != "setting":
                blobs += _BLOB.findall(step.after)
        if " missing" in self._repository.run(
            "cat-file", "--batch-check", given=lines(tips + blobs)
        ):
            return True
        walk = ("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin")
        try:
            self._repository.run(*walk, "--not", "--all", given=lines(tips))
        except Refused:
            return True
        return False


def _is_change(chain: Sequence[GitStep], now: str) -> bool:
    """Whether the move has anything to do here. What went there and back is left as it is."""
    is_round_trip = chain[0].before == chain[-1].after
    is_moved = any(step.before != step.after for step in chain)
    return is_moved and not is_round_trip and now != chain[-1].after
