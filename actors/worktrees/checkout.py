"""Asking git about one working tree, without touching its files, index or stash."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import CompletedProcess

from reprise.actors.protocol.files import MAX_JOURNALED_BYTES
from reprise.actors.runtime import git
from reprise.actors.runtime.errors import Refused
from reprise.actors.settings import trust
from reprise.actors.settings.credentials import is_credential
from reprise.actors.text.safe_text import one_line

# For each file of a tree, its mode and object id, as in "100644 e69de29…".
Entries = dict[str, str]

SUBMODULE, LINK, EXECUTABLE = "160000", "120000", "100755"
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_SETTINGS = {"core.safecrlf": "false", "core.splitIndex": "false", "core.quotePath": "false"}
_UNREADABLE = re.compile(r"^warning: could not open directory '(.*)': Permission", re.MULTILINE)
_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Reprise"), ("EMAIL", "reprise@localhost"))
}


@dataclass(frozen=True)
class Access:
    """How git is run. A repository's filters and merge drivers run only if it is trusted."""

    trusted_folders: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)


@dataclass(frozen=True)
class Snapshot:
    """A working tree's files as a git tree, whether they are committed, staged or neither."""

    tree: str
    entries: Entries
    skipped: tuple[str, ...] = ()  # untracked, and left out: nested repositories and large files
    unmerged: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()  # folders that are not ignored, and that git takes to be empty


class Checkout:
    """Runs git in one working tree, and none of the repository's hooks."""

    def __init__(self, top: Path, access: Access) -> None:
        self.top = top
        self.is_trusted = bool(trust.covering(access.trusted_folders, top))
        given = {
            key: one for key, one in access.environment.items() if key not in _OTHER_REPOSITORY
        }
        self.environment_with_hooks = given
        self.skipped_filters: tuple[str, ...] = ()
        if self.is_trusted:
            environment = git.without_hooks(given)
        else:
            safe = git.prepare(top, ["status"], given)
            environment = safe.environment
            self.skipped_filters = tuple(one for one in safe.skipped if one.startswith("filter."))
        self._environment = git.with_settings(environment, _SETTINGS)

    def attempt(self, *arguments: str, given: Iterable[str] = ()) -> CompletedProcess[bytes]:
        """`given` are names for a command that has `-z --stdin`."""
        names = b"".join(os.fsencode(name) + b"\0" for name in given)
        return git.capture(self.top, arguments, self._environment, None, names)

    def run(self, *arguments: str, given: Iterable[str] = ()) -> bytes:
        return checked(self.top, self.attempt(*arguments, given=given))

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def objects(self, mode: str, ids: Iterable[str]) -> bytes:
        """The output of `git cat-file` in one of its batch modes."""
        lines = "".join(f"{one}\n" for one in ids).encode()
        ran = git.capture(self.top, ("cat-file", mode), self._environment, None, lines)
        return checked(self.top, ran)

    def id_as_stored(self, name: str, data: bytes) -> str:
        """The object id that a file with this name and these bytes would get. Nothing is saved."""
        question = ("hash-object", "--stdin", f"--path={name}")
        ran = git.capture(self.top, question, self._environment, None, data)
        return ran.stdout.decode().strip()

    def names(self, *arguments: str, given: Iterable[str] = ()) -> list[str]:
        """The output of a command that has `-z`."""
        return os.fsdecode(self.run(*arguments, given=given)).split("\0")[:-1]

    def commit_of(self, name: str) -> str:
        """The id of the commit that has this name, or "" if there is none."""
        question = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return self.attempt(*question).stdout.decode().strip()

    def entries(self, tree: str) -> Entries:
        rows = (row.split("\t", 1) for row in self.names("ls-tree", "-r", "-z", tree))
        return {name: " ".join(facts.split()[::2]) for facts, name in rows}

    def commit(self, tree: str, *parents: str, subject: str = "Snapshot of a working tree") -> str:
        """Make a commit that is on no branch. An empty parent is left out."""
        flags = (word for one in dict.fromkeys(parents) if one for word in ("-p", one))
        arguments = ("commit-tree", "--no-gpg-sign", "-m", subject, *flags)
        return self.with_variables(_IDENTITY).line(*arguments, tree)

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str], list[str]]:
        """The merged tree, the paths that conflict, and the fields of git's messages."""
        ran = self.attempt("merge-tree", "--write-tree", "--name-only", "-z", ours, theirs)
        if ran.returncode == 129:
            raise Refused("usage", "landing a worktree needs git 2.38 or later")
        tree, *fields = os.fsdecode(ran.stdout or checked(self.top, ran)).split("\0")[:-1]
        end = fields.index("") if "" in fields else len(fields)
        return tree, fields[:end], fields[end + 1 :]

    def with_variables(self, variables: Mapping[str, str]) -> "Checkout":
        other = copy(self)
        other._environment = self._environment | dict(variables)
        return other

    @contextmanager
    def scratch_index(self) -> Iterator[tuple["Checkout", Path]]:
        """Yield this checkout with an empty index in place of its own, and that index's path."""
        with tempfile.TemporaryDirectory(prefix="reprise-index-") as folder:
            index = Path(folder, "index")
            yield self.with_variables({"GIT_INDEX_FILE": str(index)}), index

    def snapshot(
        self, keep: Collection[str] = (), omit: Collection[str] = (), *, credentials: bool = False
    ) -> Snapshot:
        """Files named in `keep` count even if they are ignored, and those in `omit` never do.
        Other credential files count only if they are tracked, or with `credentials`."""
        with self.scratch_index() as (scratch, index):
            with suppress(FileNotFoundError):  # its times spare git from reading every file
                shutil.copy2(self.top / self.line("rev-parse", "--git-path", "index"), index)
            rows = [(row[0], row[2:]) for row in scratch.names("ls-files", "-v", "-z")]
            # These flags would hide a file's changes from git.
            hidden = [name for tag, name in rows if tag not in "HM" and holds(self.top, name)]
            for flag in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
                scratch.attempt("update-index", flag, "-z", "--stdin", given=hidden)
            scratch.run("add", "--update")
            tracked, skipped = {name for _, name in rows}, []
            added = {name for name in keep if name not in tracked and holds(self.top, name)}
            untracked, unreadable = scratch.untracked()
            for name in untracked:
                if name in added or name in omit or (is_credential(name) and not credentials):
                    continue
                if can_be_copied(self.top / name):
                    added.add(name)
                else:
                    skipped.append(name)
            if added:
                flags = ("--add", "--remove", "--replace", "-z", "--stdin")
                scratch.run("update-index", *flags, given=sorted(added))
            if unwanted := (tracked | added).intersection(omit):
                scratch.run("update-index", "--force-remove", "-z", "--stdin", given=unwanted)
            tree = scratch.line("write-tree")
        unmerged = sorted({name for tag, name in rows if tag == "M"})
        return Snapshot(tree, self.entries(tree), tuple(skipped), tuple(unmerged), unreadable)

    def untracked(self) -> tuple[list[str], tuple[str, ...]]:
        """The files that are neither tracked nor ignored, and the folders that may hide more."""
        in_english = self.with_variables({"LC_ALL": "C"})  # only a warning names those folders
        ran = in_english.attempt("ls-files", "--others", "--exclude-standard", "-z")
        names = os.fsdecode(checked(self.top, ran)).split("\0")[:-1]
        return names, tuple(_UNREADABLE.findall(os.fsdecode(ran.stderr)))

    def with_entries(self, snapshot: Snapshot, entries: Entries) -> Snapshot:
        """The snapshot with these in place of its own. An empty entry removes the file."""
        tree = self.tree_with(snapshot.tree, entries)
        return replace(snapshot, tree=tree, entries=self.entries(tree))

    def tree_with(self, start: str, entries: Entries) -> str:
        """Like `with_entries`, for the id of a tree or commit."""
        absent = f"0 {'0' * len(start)}"
        rows = (f"{entry or absent}\t{name}" for name, entry in entries.items())
        with self.scratch_index() as (scratch, _):
            scratch.run("read-tree", start)
            scratch.run("update-index", "-z", "--index-info", given=rows)
            return scratch.line("write-tree")


def checked(folder: str | Path, ran: CompletedProcess[bytes]) -> bytes:
    if ran.returncode:
        why = one_line(ran.stderr.decode(errors="replace").removeprefix("fatal: "), 300)
        raise Refused("invalid", f"git failed in {folder}: {why}")
    return ran.stdout


def differing(one: Entries, other: Entries) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()})


def holds(top: Path, name: str) -> bool:
    """Whether a file or link is there, and not behind another link."""
    path = top / name
    is_there = os.path.islink(path) or os.path.isfile(path)
    return is_there and path.parent.resolve() == top.resolve() / os.path.dirname(name)


def can_be_copied(path: Path) -> bool:
    with suppress(OSError):
        is_small = path.is_file() and path.stat().st_size <= MAX_JOURNALED_BYTES
        return path.is_symlink() or (is_small and os.access(path, os.R_OK))
    return False


def read_objects(
    checkout: Checkout, objects: Iterable[str], most_each: int, most_in_all: int
) -> dict[str, bytes]:
    """The bytes of those that are within the limits."""
    sizes, room = {}, most_in_all
    for facts in map(bytes.split, checkout.objects("--batch-check", set(objects)).splitlines()):
        if facts[1] == b"blob" and (size := int(facts[2])) <= min(most_each, room):
            sizes[os.fsdecode(facts[0])], room = size, room - size
    data, end, found = checkout.objects("--batch", sizes), 0, {}
    for name, size in sizes.items():
        start = data.index(b"\n", end) + 1
        found[name], end = data[start : start + size], start + size + 1
    return found
