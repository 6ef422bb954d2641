"""Making a planned move in repositories. After a kill, making it again finishes it."""

import errno
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reprise.actors.protocol.git import GitChanges, GitStep
from reprise.actors.runtime.errors import Refused
from reprise.actors.runtime.files import is_within, write_atomically
from reprise.actors.tools.git_undo import layout, wording
from reprise.actors.tools.git_undo.plan import OWN_LOCK, Place
from reprise.actors.tools.git_undo.record import UPSTREAM
from reprise.actors.tools.git_undo.repository import (
    ASSUME_UNCHANGED,
    INTENT_TO_ADD,
    SKIP_WORKTREE,
    Repository,
    decoded,
    lines,
    open_repository,
)

_REASON = "reprise: rewind"


def creates_repository(changes: GitChanges) -> bool:
    """Such a change is made after the files, which bring the folder that holds the repository."""
    return any(step.kind == "repository" and step.after for step in changes.steps)


def apply_git(place: Place, changes: Sequence[GitChanges]) -> list[str]:
    """Return the git folders that were left alone, because someone else has changed them. It
    blocks, and raises `OSError`."""
    conflicts = []
    coming = sorted(filter(creates_repository, changes), key=place.folder_of)
    others = sorted((one for one in changes if one not in coming), key=place.folder_of)
    for one in (*reversed(others), *coming):  # a submodule's git folder lies inside its parent's
        folder, steps = place.folder_of(one), decoded(one.steps)
        life = next((step for step in steps if step.kind == "repository"), None)
        steps = [step for step in steps if step is not life]
        try:
            if life and life.after and not os.path.lexists(folder):
                _move_folder(place.shelved(life.after), folder)
            if not os.path.isdir(folder):
                conflicts += [] if life else [folder]
                continue
            with open_repository(folder, place.environment) as repository:
                is_made = _apply(repository, steps)
            if not is_made:
                conflicts.append(folder)
            elif life and life.before:
                _move_folder(folder, place.shelved(life.before))
        except Refused as refusal:
            raise OSError(0, wording.shown(refusal.text), folder) from None
    return conflicts


def _apply(repository: Repository, steps: Sequence[GitStep]) -> bool:
    now = repository.read([(step.kind, step.name) for step in steps])
    if not all(_is_on_the_way(repository, step, now[step.kind, step.name]) for step in steps):
        return False
    steps = [step._replace(before=now[step.kind, step.name]) for step in steps]
    steps = [step for step in steps if step.before != step.after]
    _move_refs(repository, [step for step in steps if step.kind == "ref"])
    if entries := [step for step in steps if step.kind == "index"]:
        _write_index(repository, entries)
    for step in sorted(steps, key=lambda one: bool(one.after)):  # removals make room first
        if step.kind == "file":
            _write_file(repository, step)
        elif step.kind == "setting" and UPSTREAM.fullmatch(step.name):
            change = ("--replace-all", step.name, step.after)
            repository.run(
                "config", "--local", *(change if step.after else ("--unset-all", step.name))
            )
    return True


def _is_on_the_way(repository: Repository, step: GitStep, now: str) -> bool:
    if step[:2] == ("ref", layout.STASH):  # it changes by one entry at a time
        return step.before.startswith(now) or step.after.startswith(now)
    if step[:2] == ("ref", "HEAD") and step.before != step.after and now not in step[2:]:
        return now == _detachment(repository, step.after)[0]
    return now in (step.before, step.after) or (step.kind == "file" and not now)


def _move_refs(repository: Repository, steps: Sequence[GitStep]) -> None:
    """Branches and tags move in one transaction, which fails if one has moved meanwhile."""
    plain = [one for one in steps if one.name not in ("HEAD", layout.STASH)]
    plain = [one for one in plain if layout.SYMBOLIC not in one.before + one.after]
    removed = {step.name for step in plain if not step.after}
    # Git cannot put `a/b` in the place of `a` within one transaction.
    late = [one for one in plain if any(_clash(one.name, name) for name in one.after and removed)]
    for batch in filter(None, ([one for one in plain if one not in late], late)):
        zero = "0" * len(batch[0].before or batch[0].after)
        orders = (f"update {one.name} {one.after or zero} {one.before or zero}" for one in batch)
        given = lines(["start", *orders, "commit"])
        repository.run("update-ref", "-m", _REASON, "--no-deref", "--stdin", given=given)
    for step in (one for one in steps if one not in plain):
        if step.name == "HEAD":
            _move_head(repository, step)
        elif step.name == layout.STASH:
            _move_stash(repository, step)
        elif step.after.startswith(layout.SYMBOLIC):
            repository.run("symbolic-ref", "-m", _REASON, step.name, layout.branch_of(step.after))
        else:
            change = (step.name, step.after) if step.after else ("-d", step.name)
            repository.run("update-ref", "-m", _REASON, "--no-deref", *change)


def _clash(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def _move_head(repository: Repository, step: GitStep) -> None:
    """`git checkout -`, and the "detached at" of `git status`, read the reflog's last checkout."""
    reason = f"checkout: moving from {wording.short(step.before)} to "
    if step.after.startswith(layout.SYMBOLIC):
        branch = layout.branch_of(step.after)
        repository.run("symbolic-ref", "-m", reason + wording.short(branch), "HEAD", branch)
        return
    commit, name = _detachment(repository, step.after)
    repository.run("update-ref", "-m", reason + name, "--no-deref", "HEAD", commit)
    if commit != step.after:
        repository.run("update-ref", "-m", _REASON, "--no-deref", "HEAD", step.after)


def _detachment(repository: Repository, commit: str) -> tuple[str, str]:
    """The commit and the name that were checked out before HEAD last stood at this commit."""
    log = repository.run("log", "-g", "--format=%H %gs", "HEAD", may_fail=True)
    earlier = log.partition(f"\n{commit} ")[2]
    found = re.search(r"(?m)^(\w+) checkout: moving from \S+ to (\S+)$", f"{commit} {earlier}")
    return (found[1], found[2]) if found else (commit, commit)


def _move_stash(repository: Repository, step: GitStep) -> None:
    now, wanted = ([line for line in value.split("\n") if line] for value in step[2:])
    while now != wanted[: len(now)]:
        now.pop()
        drop = ("reflog", "delete", "--updateref", "--rewrite", f"{layout.STASH}@{{0}}")
        repository.run(*(drop if now else ("update-ref", "-d", layout.STASH)))
    for commit, _, message in (entry.partition(" ") for entry in wanted[len(now) :]):
        repository.run("update-ref", "--create-reflog", "-m", message or " ", layout.STASH, commit)


def _write_index(repository: Repository, steps: Sequence[GitStep]) -> None:
    """Git builds the new index beside the old, and it takes the old one's place in one rename."""
    index, draft, lock = (
        Path(repository.folder, f"index{end}") for end in ("", ".reprise", ".lock")
    )
    old = index.read_bytes() if index.exists() else b""
    leftovers = [draft, Path(f"{draft}.lock")]
    if layout.read(str(lock)) == OWN_LOCK:
        leftovers.append(lock)
    for stale in leftovers:
        stale.unlink(missing_ok=True)

    def update(*arguments: str, given: Sequence[str]) -> None:
        if given:
            repository.run(*arguments, given=lines(given, "\0"), GIT_INDEX_FILE=str(draft))

    try:
        if old:
            shutil.copy2(index, draft)
        entries = [(one.name, line.split()) for one in steps for line in one.after.splitlines()]
        flagged = {
            flag: [name for name, fields in entries if int(fields[3]) & flag]
            for flag in (INTENT_TO_ADD, SKIP_WORKTREE, ASSUME_UNCHANGED)
        }
        removals = [
            f"0 {'0' * len(one.before.split()[1])}\t{one.name}" for one in steps if one.before
        ]
        additions = [
            f"{' '.join(fields[:3])}\t{name}"
            for name, fields in entries
            if not int(fields[3]) & INTENT_TO_ADD
        ]
        update("update-index", "-z", "--index-info", given=removals + additions)
        for name, fields in entries:
            if int(fields[3]) & INTENT_TO_ADD:  # git marks only a file that it can see
                _put(repository.scratch, name, fields[0], "-")
        paths = ("--pathspec-from-file=-", "--pathspec-file-nul")
        update("add", "--intent-to-add", "--force", *paths, given=flagged[INTENT_TO_ADD])
        update("update-index", "--skip-worktree", "-z", "--stdin", given=flagged[SKIP_WORKTREE])
        update(
            "update-index", "--assume-unchanged", "-z", "--stdin", given=flagged[ASSUME_UNCHANGED]
        )
        if old:  # git rereads the files that are as new as the index, so its time must not advance
            shutil.copystat(index, draft)
        _replace_index(index, draft, lock, old)
    finally:
        draft.unlink(missing_ok=True)


def _replace_index(index: Path, draft: Path, lock: Path, old: bytes) -> None:
    try:
        with open(lock, "x") as held:
            held.write(OWN_LOCK)
    except FileExistsError:
        raise Refused("busy", "another git command holds index.lock") from None
    try:
        if (index.read_bytes() if index.exists() else b"") != old:
            raise Refused("busy", "the index changed just now")
        draft.replace(index)
    finally:
        lock.unlink()


def _write_file(repository: Repository, step: GitStep) -> None:
    is_outer = step.name.startswith("../")
    root = layout.work_tree(repository.folder) if is_outer else repository.folder
    name = os.path.relpath(os.path.normpath(f"{repository.folder}/{step.name}"), root)
    if ".git" in name.split("/") or not (is_outer or layout.STATE_FILE.fullmatch(name)):
        raise Refused("invalid", f"{step.name} is not a file that a rewind restores")
    mode, _, blob = step.after.partition(" ")
    _put(root, name, mode, repository.run("cat-file", "blob", blob) if blob else "")


def _put(root: str, name: str, mode: str, contents: str) -> None:
    """Without a mode, remove the file and the folders that this empties, as git does."""
    path = Path(os.path.normpath(f"{root}/{name}"))
    if not path.is_relative_to(root) or path.parent.resolve() != path.parent:
        raise Refused("invalid", f"{name} is below a link, or outside the repository")
    path.unlink(missing_ok=True)
    if not mode:
        with suppress(OSError):
            os.removedirs(path.parent)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode == "120000":
        path.symlink_to(contents)
    else:
        write_atomically(path, os.fsencode(contents), private=True)
        path.chmod(int(mode, 8) & 0o777)


def _move_folder(source: str, target: str) -> None:
    """Neither name ever holds a part of the folder."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        for stale in (target, f"{target}.draft", f"{source}.draft"):
            shutil.rmtree(stale, ignore_errors=True)
        shutil.copytree(source, f"{target}.draft", symlinks=True)
        os.rename(f"{target}.draft", target)
        os.rename(source, f"{source}.draft")
        shutil.rmtree(f"{source}.draft")
