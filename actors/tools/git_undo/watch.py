"""Noting what a command's own processes do to git repositories, while each is paused.

Git changes a ref or the index only while it holds `NAME.lock`. So the value when a process takes
the lock and the value when it lets go are that process's change, whatever others do meanwhile.
Nothing here starts git: `record` turns the notes into steps afterwards."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from reprise.actors.runtime.files import is_within
from reprise.actors.settings.paths import repository_root
from reprise.actors.tools.git_undo import layout

EVENTS = "events"
_NEW_HEAD = re.compile(r"(.*/\.git(?:/(?:modules|worktrees)/(?:(?!refs/|logs/)[^/]+/)+|/))HEAD")
_MAX_FILE_BYTES = 20 * 1024 * 1024


class GitWatch:
    """Writes one command's changes to a spool folder, each before it is made.

    An event is a line of JSON: a git folder, a kind, a name, and the values before and after.
    Where the value after is null, it is whatever is there when the events are collected."""

    def __init__(self, workspace: str, spool: str) -> None:
        self._workspace = workspace
        self.spool = spool
        self._own = layout.git_folder_of(workspace)
        self._common = layout.common_folder(self._own)
        self._root = str(repository_root(Path(workspace)))
        self._locked: dict[str, str] = {}  # a ref's value when this command locked it, by lock
        self._new: tuple[str, ...] = ()  # the git folders that it made, each with a slash
        self._with_remotes: set[str] = set()
        self._operations: set[str] = set()  # such as rebase-merge/, where an editor may write too

    def claims(self, pid: int, op: str, path: str, source: str = "") -> bool:
        """Whether this call is git's business, and so not an ordinary change to a file. `op` is
        the tracer's name for the operation, and a rename goes from `source` to `path`."""
        is_in_git = "/.git/" in path or path.startswith(f"{self._common}/")
        is_ordinary = path.startswith(f"{self._workspace}/") and not path.endswith("/.git")
        if op == "run" or (is_ordinary and not is_in_git):
            return False
        try:
            if path in ("", os.devnull):  # git opens the null device as it starts
                self._note_push(pid)
                return False
            if path.endswith("/.git"):  # as a file, it is an ordinary one
                if op == "remove" and f"{path}/" in self._new:
                    self._new = tuple(one for one in self._new if one != f"{path}/")
                    return True
                return op not in ("write", "remove", "rename") and _is_git(pid)
            if is_in_git:
                return self._claims_inner(pid, op, path, source)
            return self._claims_outer(pid, path, source)
        except OSError as error:  # the command goes on regardless
            with suppress(OSError):
                self._log(self._own, "gap", f"a change in git was not recorded: {error.strerror}")
            return is_in_git

    def snapshot(self) -> None:
        """Note everything, for a command that cannot be traced."""
        folder = self._own
        if not os.path.isdir(folder):
            self._log(folder, "repository")
        if layout.has_reftable(folder):
            for home in {folder, self._common}:
                self._log(folder, "tables", home, self._keep_tables(home, "tables.list"))
        self._log(folder, "snapshot", "", layout.read_refs(folder))
        self._log(folder, "index", "", self._keep(f"{folder}/index"))
        self._log(folder, "settings", "", layout.read(f"{self._common}/config"))
        for name in layout.state_files(folder):
            self._note_file(folder, name)

    def _claims_outer(self, pid: int, path: str, source: str) -> bool:
        """A checkout also writes the part of the work tree that is outside the workspace."""
        if not is_within(path, self._root) or is_within(path, self._workspace):
            return False
        if is_within(source, self._workspace) or not _is_git(pid):
            return False
        if os.path.isdir(source):
            return False
        for one in filter(None, (source, path)):
            self._note_file(self._own, os.path.relpath(one, self._own))
        return True

    def _claims_inner(self, pid: int, op: str, path: str, source: str) -> bool:
        is_lock = (source or path).endswith(".lock")
        if not (is_lock or os.path.dirname(path) in self._operations or _is_git(pid)):
            # A new repository goes or stays whole, whoever writes in it.
            return all(one.startswith(self._new) for one in (path, source or path))
        if not is_within(path, self._workspace) and not is_within(path, self._common):
            return True  # a test's scratch repository, or the other end of a push
        if op != "remove" and (new := _NEW_HEAD.fullmatch(path)) and not os.path.lexists(path):
            self._new += (new[1],)
            self._log(new[1].rstrip("/"), "repository")
        elif "/objects/" not in path or "/refs/" in path:
            folder = os.path.dirname(path)
            while folder != "/" and not _is_git_folder(folder):
                folder = os.path.dirname(folder)
            if folder != "/":
                self._note(folder, path[len(folder) + 1 :], op, source)
        return True

    def _note(self, home: str, name: str, op: str, source: str) -> None:
        is_shared = (
            name.startswith(("refs/", "packed-refs", "config", "reftable/"))
            and home == self._common
        )
        folder = self._own if is_shared else home
        if layout.STATE_FILE.fullmatch(name.removesuffix(".lock")):
            if not name.endswith(".lock"):
                self._note_file(home, name)
            if "/" in name:
                self._operations.add(os.path.dirname(f"{home}/{name}"))
        elif name == "HEAD" and op == "remove":
            self._log(home, "removal")
        elif layout.REF.fullmatch(ref := name.removesuffix(".lock")):
            if name != ref or source == f"{home}/{ref}.lock":
                self._note_ref(folder, home, ref, op, source)
        elif op != "rename":
            return
        elif name == "index":
            self._note_position(home, "HEAD", new := self._keep(source))
            self._log(home, "index", "", self._keep(f"{home}/index"), new)
        elif name == "packed-refs":
            self._note_packed(folder, home, source)
        elif name == "config":
            self._log(folder, "settings", "", layout.read(f"{home}/config"), layout.read(source))
        elif name == "reftable/tables.list":
            lists = (self._keep_tables(home, one) for one in ("tables.list", "tables.list.lock"))
            self._log(folder, "tables", home, *lists)

    def _note_ref(self, folder: str, home: str, name: str, op: str, source: str) -> None:
        lock = f"{home}/{name}.lock"
        if op in ("write", "create") and not os.path.lexists(lock):
            self._locked[lock] = layout.read_ref(home, name)
        elif source == lock or op == "remove":
            before, after = self._locked.pop(lock, None), layout.read_ref(home, name)
            if source and name != layout.STASH:
                before, after = after, layout.read(lock).rstrip("\n")
            if before not in (None, after):
                if folder not in self._with_remotes and not name.startswith(layout.REMOTES):
                    self._with_remotes.add(folder)
                    self._log(folder, "remotes", "", layout.read_refs(home, layout.REMOTES))
                self._log(folder, "ref", name, before, after)
                if name == "HEAD" and after.startswith(layout.SYMBOLIC):
                    self._note_position(home, after.removeprefix(layout.SYMBOLIC))

    def _note_packed(self, folder: str, home: str, source: str) -> None:
        """Git deletes a packed ref, and a clone makes its refs, without locking each."""
        before, after = layout.packed_refs(f"{home}/packed-refs"), layout.packed_refs(source)
        for name in {name for name, _ in before.items() ^ after.items()} - {layout.STASH}:
            if not os.path.isfile(f"{home}/{name}") and f"{home}/{name}.lock" not in self._locked:
                self._log(folder, "ref", name, before.get(name, ""), after.get(name, ""))

    def _note_position(self, folder: str, name: str, index: str = "") -> None:
        """Note where a ref stands as HEAD turns to it, or as the kept `index` is written."""
        if not layout.has_reftable(folder):
            value = layout.read_ref(folder, name)
            self._log(folder, "position", name, value, index)
            if name == "HEAD" and value.startswith(layout.SYMBOLIC):
                self._note_position(folder, layout.branch_of(value), index)

    def _note_file(self, folder: str, name: str) -> None:
        path = os.path.normpath(f"{folder}/{name}")
        if os.path.isfile(path) and os.lstat(path).st_size > _MAX_FILE_BYTES:
            self._log(folder, "gap", f"git changed {path}, which is too large to keep a copy of")
        else:
            self._log(folder, "file", name, layout.read_file(path))

    def _note_push(self, pid: int) -> None:
        """A push of tags, or to an address, moves no remote-tracking ref."""
        words = _of_process(pid, "cmdline").split("\0")
        if os.path.basename(words[0]) != "git" or "push" not in words or "stash" in words:
            return
        rest = words[words.index("push") + 1 :]
        target = next((word for word in rest if word and not word.startswith("-")), "its remote")
        names = (word.lstrip("+").rpartition(":")[2] for word in rest)
        is_untracked = (
            re.search("[/:.]", target)
            or {"--tags", "--follow-tags", "--mirror"} & {*rest}
            or any("refs/tags/" in word for word in rest)
            or any(layout.read_ref(self._common, f"refs/tags/{name}") for name in names if name)
        )
        pushed_from = layout.git_folder_of(os.readlink(f"/proc/{pid}/cwd"))
        is_here = layout.common_folder(pushed_from) == self._common
        if is_untracked and is_here and not {"-n", "--dry-run"} & {*rest}:
            self._log(self._own, "push", target.rpartition("@")[2])  # without a password

    def _keep(self, path: str, folder: str = "") -> str:
        """Keep a file that git replaces but never rewrites. The same file gets the same name."""
        if not os.path.exists(path):
            return ""
        found = os.stat(path)
        name = f"{found.st_ino}-{found.st_mtime_ns}-{found.st_size}"
        name = f"{folder}/{os.path.basename(path)}" if folder else name
        os.makedirs(f"{self.spool}/{folder}", 0o700, exist_ok=True)
        if not os.path.exists(kept := f"{self.spool}/{name}"):
            try:
                os.link(path, kept)
            except OSError:  # the spool is on another file system
                shutil.copyfile(path, kept)
        return name

    def _keep_tables(self, home: str, listing: str) -> str:
        name, tables = os.urandom(8).hex(), layout.read(f"{home}/reftable/{listing}")
        os.makedirs(f"{self.spool}/{name}/reftable")
        for table in tables.split():
            self._keep(f"{home}/reftable/{table}", f"{name}/reftable")
        Path(self.spool, name, "reftable/tables.list").write_text(tables)
        return name

    def _log(
        self, folder: str, kind: str, name: str = "", before: Any = "", after: str | None = None
    ) -> None:
        os.makedirs(self.spool, 0o700, exist_ok=True)
        with open(f"{self.spool}/{EVENTS}", "a") as events:
            events.write(json.dumps([folder, kind, name, before, after]) + "\n")


def _of_process(pid: int, name: str) -> str:
    with suppress(OSError):
        return layout.read(f"/proc/{pid}/{name}")
    return ""


def _is_git(pid: int) -> bool:
    return _of_process(pid, "comm").startswith(("git\n", "git-"))


def is_checkout(pid: int) -> bool:
    """Whether what the process writes in a work tree is text that git had, and not a patch's."""
    return _is_git(pid) and not {"apply", "am"} & {*_of_process(pid, "cmdline").split("\0")}


def _is_git_folder(folder: str) -> bool:
    has_objects = os.path.isdir(f"{folder}/objects") or os.path.isfile(f"{folder}/commondir")
    return (has_objects or folder.endswith("/.git")) and os.path.isfile(f"{folder}/HEAD")
